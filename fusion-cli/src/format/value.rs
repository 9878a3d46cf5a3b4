//! Single values as text, and as JSON.

use super::distinct_names;
use anyhow::{Result, bail};
use chrono::{Datelike, NaiveDate};
use fusion::arrow_array::{Array, cast::AsArray, types::*};
use fusion::arrow_schema::{DataType, Fields};
use std::fmt::{Debug, Write};

const MICROS_PER_DAY: i64 = 86_400_000_000;
const DAYS_IN_400_YEARS: i64 = 146_097;

/// Appends the value of a row. Writing to a `String` cannot fail, so those results are dropped.
pub type Printer<'a> = Box<dyn Fn(usize, &mut String) + 'a>;

/// Prints the rows that are not NULL. A nested value is printed as JSON.
pub fn text(array: &dyn Array) -> Result<Printer<'_>> {
    Ok(match array.data_type() {
        DataType::Boolean => {
            let array = array.as_boolean();
            Box::new(|row, out| out.push_str(if array.value(row) { "true" } else { "false" }))
        }
        DataType::Int8 => each::<Int8Type>(array, integer),
        DataType::Int16 => each::<Int16Type>(array, integer),
        DataType::Int32 => each::<Int32Type>(array, integer),
        DataType::Int64 => each::<Int64Type>(array, integer),
        DataType::Float32 => each::<Float32Type>(array, float),
        DataType::Float64 => each::<Float64Type>(array, float),
        &DataType::Decimal128(_, scale) => {
            each::<Decimal128Type>(array, move |value, out| decimal(value, scale as usize, out))
        }
        DataType::Date32 => each::<Date32Type>(array, |days, out| date(days.into(), out)),
        DataType::Timestamp(_, zone) => each::<TimestampMicrosecondType>(array, |micros, out| {
            timestamp(micros, out);
            out.extend(zone.is_some().then_some('Z'));
        }),
        DataType::Utf8View => {
            let array = array.as_string_view();
            Box::new(|row, out| out.push_str(array.value(row)))
        }
        DataType::BinaryView => {
            let array = array.as_binary_view();
            Box::new(|row, out| {
                array.value(row).iter().for_each(|byte| _ = write!(out, "{byte:02x}"))
            })
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            sequence(['[', ']'], list.value_offsets(), json(list.values())?)
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let (key, value) = (quoted(text(map.keys())?), json(map.values())?);
            let entry = move |at, out: &mut String| {
                key(at, out);
                out.push(':');
                value(at, out);
            };
            sequence(['{', '}'], map.value_offsets(), Box::new(entry))
        }
        DataType::Struct(fields) => object(fields, array.as_struct().columns())?,
        other => bail!("a column of {other} has no text form"),
    })
}

/// Prints any row as JSON. What JSON has no number for, such as NaN, is a string.
pub fn json(array: &dyn Array) -> Result<Printer<'_>> {
    let present: Printer<'_> = match array.data_type() {
        DataType::Utf8View => {
            let array = array.as_string_view();
            Box::new(|row, out| string(array.value(row), out))
        }
        of if of.is_floating() => {
            let print = text(array)?;
            Box::new(move |row, out| {
                let start = out.len();
                print(row, out);
                if !out.ends_with(|last: char| last.is_ascii_digit()) {
                    out.insert(start, '"');
                    out.push('"');
                }
            })
        }
        of if of.is_numeric() || of.is_nested() || *of == DataType::Boolean => text(array)?,
        _ => quoted(text(array)?),
    };
    Ok(Box::new(
        move |row, out| if array.is_null(row) { *out += "null" } else { present(row, out) },
    ))
}

/// Prints a row of `columns` as a JSON object.
pub fn object<'a>(fields: &Fields, columns: &'a [impl Array]) -> Result<Printer<'a>> {
    let mut members = Vec::new();
    for (name, column) in distinct_names(fields).iter().zip(columns) {
        let mut key = String::from(if members.is_empty() { "" } else { "," });
        string(name, &mut key);
        members.push((key + ":", json(column)?));
    }
    Ok(Box::new(move |row, out| {
        out.push('{');
        for (key, print) in &members {
            out.push_str(key);
            print(row, out);
        }
        out.push('}');
    }))
}

fn each<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    print: impl Fn(T::Native, &mut String) + 'a,
) -> Printer<'a> {
    let values = array.as_primitive::<T>().values();
    Box::new(move |row, out| print(values[row], out))
}

fn sequence<'a>([open, close]: [char; 2], offsets: &'a [i32], item: Printer<'a>) -> Printer<'a> {
    Box::new(move |row, out| {
        out.push(open);
        for at in offsets[row]..offsets[row + 1] {
            out.extend((at > offsets[row]).then_some(','));
            item(at as usize, out);
        }
        out.push(close);
    })
}

fn quoted(print: Printer<'_>) -> Printer<'_> {
    Box::new(move |row, out| {
        let mut text = String::new();
        print(row, &mut text);
        string(&text, out);
    })
}

fn string(text: &str, out: &mut String) {
    out.push_str(&serde_json::to_string(text).unwrap_or_default());
}

fn integer(value: impl itoa::Integer, out: &mut String) {
    out.push_str(itoa::Buffer::new().format(value));
}

/// The fewest digits that read back as the same value.
fn float(value: impl Into<f64> + Debug + Copy, out: &mut String) {
    match value.into() {
        f64::INFINITY => out.push_str("Infinity"),
        f64::NEG_INFINITY => out.push_str("-Infinity"),
        _ => _ = write!(out, "{value:?}"),
    }
}

fn decimal(unscaled: i128, scale: usize, out: &mut String) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(unscaled.unsigned_abs());
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend((unscaled < 0).then_some('-'));
    out.push_str(if whole.is_empty() { "0" } else { whole });
    out.extend((scale > 0).then_some('.'));
    out.extend(std::iter::repeat_n('0', scale - fraction.len()));
    out.push_str(fraction);
}

/// The calendar repeats every 400 years, which brings any date within chrono's range.
fn date(days: i64, out: &mut String) {
    let (cycles, days) = (days.div_euclid(DAYS_IN_400_YEARS), days.rem_euclid(DAYS_IN_400_YEARS));
    let date = NaiveDate::from_epoch_days(days as i32).unwrap_or_default();
    let (year, month, day) = (i64::from(date.year()) + 400 * cycles, date.month(), date.day());
    _ = match year {
        0..=9999 => write!(out, "{year:04}-{month:02}-{day:02}"),
        _ => write!(out, "{year:+05}-{month:02}-{day:02}"),
    };
}

fn timestamp(micros: i64, out: &mut String) {
    date(micros.div_euclid(MICROS_PER_DAY), out);
    let micros = micros.rem_euclid(MICROS_PER_DAY);
    let (seconds, fraction) = (micros / 1_000_000, micros % 1_000_000);
    _ = write!(out, "T{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if fraction > 0 {
        _ = write!(out, ".{fraction:06}");
    }
}
