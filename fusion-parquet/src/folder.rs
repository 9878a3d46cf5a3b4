//! Lists a table's files, and reads partition values from `key=value` folders.

use crate::{Split, calendar::MICROS_PER_DAY, io_error, within};
use chrono::{NaiveDate, NaiveDateTime};
use fusion_core::{DataType, Field, Result, Scalar, invalid};
use std::path::Path;
use walkdir::{DirEntry, WalkDir};

/// What Hive, Spark and Arrow name the folder for NULL.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// The files at or under `root`, in order of name. Their constants are text or NULL.
pub fn list(root: &Path) -> Result<Vec<Split>> {
    let is_hidden = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_partition = entry.file_type().is_dir() && name.contains('=');
        let is_hidden = name.starts_with('.') || name.starts_with('_') && !is_partition;
        entry.depth() > 0 && (is_hidden || !entry.file_type().is_dir() && is_clutter(&name))
    };
    let failed = |error: walkdir::Error| {
        let place = error.path().unwrap_or(root).display().to_string();
        let cause = error.into_io_error().map_or_else(|| invalid!("links form a loop"), io_error);
        within(place, cause)
    };
    let mut splits: Vec<Split> = Vec::new();
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(|entry| !is_hidden(entry)) {
        let entry = entry.map_err(failed)?;
        // Hadoop jobs leave files of no bytes, which Spark passes over too.
        if entry.file_type().is_dir()
            || entry.depth() > 0 && entry.metadata().map_err(failed)?.len() == 0
        {
            continue;
        }
        let folders = entry.path().strip_prefix(root).ok().and_then(Path::parent);
        let constants = folders.into_iter().flatten().filter_map(partition).collect();
        let split = Split { path: entry.into_path(), range: None, constants };
        if let Some(first) = splits.first().filter(|first| keys(first) != keys(&split)) {
            return Err(invalid!(
                "{} is partitioned by {:?}, but {} by {:?}",
                first.path.display(),
                keys(first),
                split.path.display(),
                keys(&split)
            ));
        }
        splits.push(split);
    }
    if splits.is_empty() {
        return Err(invalid!("{}: the folder has no files to read", root.display()));
    }
    Ok(splits)
}

/// Whether this names a file that people and their tools leave beside data.
fn is_clutter(name: &str) -> bool {
    let name = name.to_lowercase();
    [".crc", ".md", "$folder$", ":zone.identifier"].iter().any(|end| name.ends_with(end))
        || ["readme", "readme.txt", "thumbs.db", "desktop.ini"].contains(&&*name)
}

fn keys(split: &Split) -> Vec<&str> {
    split.constants.iter().map(|(key, _)| key.as_str()).collect()
}

fn partition(folder: &std::ffi::OsStr) -> Option<(String, Scalar)> {
    let folder = folder.to_string_lossy();
    let (key, value) = folder.split_once('=').filter(|(key, _)| !key.is_empty())?;
    let key = percent_encoding::percent_decode_str(key).decode_utf8_lossy().into_owned();
    let text = || Scalar::Bytes(percent_encoding::percent_decode_str(value).collect());
    Some((key, if value == NULL_FOLDER { Scalar::Null } else { text() }))
}

/// The partition column at `position`, as the first of these types that holds all its values.
pub fn infer<'a>(splits: impl Iterator<Item = &'a Split> + Clone, position: usize) -> Field {
    let constants = splits.map(|split| &split.constants[position]);
    let holds_all = |&data_type: &DataType| {
        constants.clone().all(|(_, value)| match value {
            Scalar::Bytes(text) => parse(text, data_type).is_ok(),
            _ => true,
        })
    };
    let data_type = [DataType::Int32, DataType::Int64, DataType::Date].into_iter().find(holds_all);
    let name = constants.clone().next().map_or("", |(name, _)| name);
    Field::new(name, data_type.unwrap_or(DataType::String), true)
}

/// A partition value in the type that is asked for.
pub fn parse(bytes: &[u8], data_type: DataType) -> Result<Scalar> {
    let text = String::from_utf8_lossy(bytes);
    let micros = |time: NaiveDateTime| i128::from(time.and_utc().timestamp_micros());
    let value = match data_type {
        DataType::String | DataType::Binary => Some(Scalar::Bytes(bytes.to_vec())),
        DataType::Boolean => {
            text.to_lowercase().parse::<bool>().ok().map(|b| Scalar::Int(b.into()))
        }
        DataType::Float32 => text.parse::<f32>().ok().map(|value| Scalar::Float(value.into())),
        DataType::Float64 => text.parse().ok().map(Scalar::Float),
        DataType::Date => NaiveDate::parse_from_str(&text, "%Y-%m-%d")
            .ok()
            // The parser would also take 1-2-3.
            .filter(|_| text.len() >= "yyyy-mm-dd".len())
            .map(|date| Scalar::Int(micros(date.into()) / i128::from(MICROS_PER_DAY))),
        DataType::TimestampNtz => NaiveDateTime::parse_from_str(&text, "%Y-%m-%d %H:%M:%S%.f")
            .ok()
            .map(|time| Scalar::Int(micros(time))),
        DataType::Timestamp => {
            return Err(invalid!("a folder's name has no time zone: read it as timestamp_ntz"));
        }
        DataType::Decimal { scale, .. } => {
            let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
            let (fraction, scale) = (fraction.trim_end_matches('0'), usize::from(scale));
            let fits = fraction.len() <= scale && text.contains(|c: char| c.is_ascii_digit());
            format!("{whole}{fraction:0<scale$}").parse().ok().filter(|_| fits).map(Scalar::Int)
        }
        _ => text.parse().ok().map(Scalar::Int),
    };
    let value = value.filter(|value| value.check(data_type).is_ok());
    value.ok_or_else(|| invalid!("the partition value {text:?} is not of the type {data_type}"))
}
