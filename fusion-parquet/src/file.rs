//! Matches a request with one file.

use crate::convert::{self, Conversion, Layout, Stored};
use crate::{LegacyCalendar, MissingColumns, ReadOptions, folder, footer::Footer, prune, within};
use crate::{shape::NestedColumn, table::Part};
use fusion_core::{DataType, Error, Field, Result, Scalar, invalid, unsupported};
use fusion_runtime::{Column, Dictionary, ScanRequest};
use parquet::basic::{CompressionCodec, LogicalType};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::schema::types::SchemaDescriptor;
use std::{path::PathBuf, sync::Arc};

/// Where a requested column's values come from.
pub enum Origin {
    /// One value, also as a dictionary.
    Constant(Scalar, Arc<Dictionary>),
    /// The leaf column at this position.
    Leaf(usize, Conversion),
    Nested(Arc<NestedColumn>),
}

/// A file that can answer a request.
pub struct ScanFile {
    pub path: PathBuf,
    pub footer: Arc<Footer>,
    pub origins: Vec<Origin>,
    /// The split's row groups that have rows.
    pub groups: Vec<usize>,
}

impl ScanFile {
    /// Finds every reason to refuse the file that its footer shows.
    pub fn new(
        part: &Part,
        footer: Arc<Footer>,
        request: &ScanRequest,
        options: &ReadOptions,
    ) -> Result<Self> {
        let (metadata, path) = (&footer.metadata, &part.split.path);
        let leaves = flat_leaves(metadata.file_metadata().schema_descr());
        let in_split = |&group: &usize| {
            part.split.range.as_ref().is_none_or(|range| range.contains(&footer.midpoint(group)))
        };
        let mut groups: Vec<usize> = (0..metadata.num_row_groups()).filter(in_split).collect();
        for &group in &groups {
            check_rows(metadata.row_group(group), &leaves)
                .map_err(|e| within(path.display(), e))?;
        }
        groups.retain(|&group| metadata.row_group(group).num_rows() > 0);
        let resolve = |field: &Field| {
            let origin = origin(field, part, &footer, &leaves, options)?;
            let read = match &origin {
                Origin::Constant(..) => &[][..],
                &Origin::Leaf(leaf, conversion) => &[(leaf, conversion)],
                Origin::Nested(column) => &column.leaves,
            };
            for (leaf, conversion) in read {
                for &group in &groups {
                    let chunk = metadata.row_group(group).column(*leaf);
                    check_chunk(&footer, chunk, *leaf, conversion, options)?;
                }
            }
            Ok(origin)
        };
        let origins = request.columns.iter().map(|f| resolve(f).map_err(|e| in_column(path, f, e)));
        Ok(ScanFile {
            origins: origins.collect::<Result<_>>()?,
            path: path.clone(),
            footer,
            groups,
        })
    }
}

/// Names the file and column of an error.
pub fn in_column(path: &std::path::Path, field: &Field, error: Error) -> Error {
    within(format_args!("{}: column {:?}", path.display(), field.name), error)
}

/// For each top-level column, its position among the leaves, unless it is nested.
pub fn flat_leaves(schema: &SchemaDescriptor) -> Vec<Option<usize>> {
    let mut leaves = vec![None; schema.root_schema().get_fields().len()];
    for (leaf, column) in schema.columns().iter().enumerate() {
        if column.path().parts().len() == 1 && column.max_rep_level() == 0 {
            leaves[schema.get_column_root_idx(leaf)] = Some(leaf);
        }
    }
    leaves
}

fn origin(
    field: &Field,
    part: &Part,
    footer: &Footer,
    leaves: &[Option<usize>],
    options: &ReadOptions,
) -> Result<Origin> {
    let data_type = field.data_type.validate()?;
    let constant = |value: Scalar| {
        value.check(data_type)?;
        let dictionary = Dictionary::new(Column::scalar(&value, data_type));
        Ok(Origin::Constant(value, dictionary))
    };
    let constants = &part.split.constants;
    if let Some(at) = options.names.find(field, constants.iter().map(|(name, _)| name.as_str()))? {
        return constant(match &constants[at].1 {
            Scalar::Bytes(text) if part.constants_are_text => folder::parse(text, data_type)?,
            value => value.clone(),
        });
    }
    let schema = footer.metadata.file_metadata().schema_descr();
    let names = || schema.root_schema().get_fields().iter().map(|field| field.name());
    let convert = |leaf: usize, target: DataType| {
        let conversion = Stored::of(&schema.column(leaf))?.read_as(target, options.spark_types)?;
        let is_int96 = conversion.stored.layout == Layout::Int96;
        let is_legacy = footer.has_legacy_calendar(options.calendar, is_int96);
        Ok(if is_legacy { conversion.refusing_old_values() } else { conversion })
    };
    let leaf = match (options.names.find(field, names())?, options.missing_columns) {
        (Some(at), _) if data_type.is_nested() => {
            let columns = schema.root_schema().get_fields();
            return Ok(Origin::Nested(
                NestedColumn::new(field, columns, at, options, &convert)?.into(),
            ));
        }
        (Some(at), _) => {
            leaves[at].ok_or_else(|| unsupported!("reading a nested column as {data_type}"))?
        }
        (None, MissingColumns::Null) => return constant(Scalar::Null),
        (None, MissingColumns::Error) => {
            let shown: Vec<_> = names().take(30).collect();
            let more = if shown.len() < leaves.len() { " and more" } else { "" };
            return Err(invalid!("the file has no such column, only {shown:?}{more}"));
        }
    };
    let column = schema.column(leaf);
    // Arrow's writers give this type to a column that only ever held NULLs.
    if column.logical_type_ref() == Some(&LogicalType::Unknown) && !options.spark_types {
        return constant(Scalar::Null);
    }
    Ok(Origin::Leaf(leaf, convert(leaf, data_type)?))
}

/// A count reads no page, so the row group's claim is checked against its columns'.
fn check_rows(group: &RowGroupMetaData, leaves: &[Option<usize>]) -> Result<()> {
    let rows = group.num_rows();
    let mut chunks = leaves.iter().flatten().map(|&leaf| group.column(leaf));
    match chunks.find(|chunk| chunk.num_values() != rows) {
        _ if rows < 0 => Err(invalid!("a row group has {rows} rows")),
        Some(chunk) => Err(invalid!(
            "column {:?} has {} values in a row group of {rows} rows",
            chunk.column_descr().name(),
            chunk.num_values()
        )),
        None => Ok(()),
    }
}

fn check_chunk(
    footer: &Footer,
    chunk: &ColumnChunkMetaData,
    leaf: usize,
    conversion: &Conversion,
    options: &ReadOptions,
) -> Result<()> {
    if chunk.file_path().is_some_and(|path| !path.is_empty()) {
        return Err(unsupported!("pages that are kept in another file"));
    }
    if chunk.compression_codec() == CompressionCodec::LZO {
        return Err(unsupported!("LZO compression"));
    }
    // Writers frame this codec in several ways, and Spark reads only parquet-mr's.
    let foreign = options.spark_types && !footer.writer().starts_with("parquet-mr");
    if foreign && chunk.compression_codec() == CompressionCodec::LZ4 {
        return Err(unsupported!("LZ4 compression by {:?}", footer.writer()));
    }
    footer.pages(chunk)?;
    if options.calendar == LegacyCalendar::RefuseValues {
        return Ok(());
    }
    // A host with a reader of its own wants to hear now of values that would fail later.
    let bounds = prune::Bounds::of_chunk(footer, chunk, leaf, conversion);
    match bounds.map_err(|error| match error {
        Error::Invalid(message) => Error::Unsupported(message),
        other => other,
    })? {
        bounds if conversion.earliest.is_some() && bounds.has_values && bounds.least.is_none() => {
            Err(convert::legacy_calendar())
        }
        _ => Ok(()),
    }
}
