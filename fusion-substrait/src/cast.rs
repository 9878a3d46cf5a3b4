//! Casts. The standard leaves their meaning to the producer.

use crate::functions::{call, float, integer, require, text};
use crate::literal::parse_time;
use crate::{message::Message, plan::Converter, producer::Producer, schema};
use crate::{relation::Relation, types::Declared};
use fusion_core::DataType::{self, Boolean, Date, Float64, Int32, Int64, Timestamp, TimestampNtz};
use fusion_core::{Expr, MAX_PRECISION, Options, Overflow, Result, Scalar, unsupported};

impl Converter<'_> {
    /// Reads a `Cast`.
    pub fn cast(&mut self, cast: &Message, input: &Relation) -> Result<Expr> {
        let declared = self.computed(&cast.child("type", schema::TYPE)?)?;
        let value = self.operand(cast, "input", input)?;
        let behaviours = ["UNSPECIFIED", "RETURN_NULL", "THROW_EXCEPTION"];
        let options = match cast.choice("failure_behavior", "FAILURE_BEHAVIOR_", &behaviours)? {
            "RETURN_NULL" => Options::TRY,
            _ => Options::ANSI,
        };
        let (from, to) = (value.data_type(), declared.data_type);
        let rounds = to.is_integer() && self.producer.rounds_to_integer();
        match (value.as_literal(), declared.length) {
            (Some(Scalar::Null), _) => Ok(Expr::null(to)),
            (Some(Scalar::Bytes(bytes)), Some(length)) if bytes.len() <= length => {
                value.cast(to, options)
            }
            (_, Some(length)) => Err(unsupported!("a cast to a {to} of length {length}")),
            _ if self.producer == Producer::DataFusion => as_in_arrow(value, declared, options),
            (Some(Scalar::Bytes(text)), _) if matches!(to, Date | TimestampNtz) => {
                parse_time(text, to, declared.micros_per_unit)
            }
            _ if from.is_timestamp() && declared.micros_per_unit > 1 => {
                Err(unsupported!("a cast of a timestamp to one of fewer than 6 digits"))
            }
            _ if to == DataType::String && (from.is_integer() || from == Date) => print(&value),
            _ if rounds && from.is_float() => {
                Err(unsupported!("DuckDB's rounding cast of {from} to {to}"))
            }
            _ if rounds && from.is_decimal() => {
                value.cast(DataType::decimal(MAX_PRECISION, 0)?, options)?.cast(to, options)
            }
            _ => value.cast(to, options),
        }
    }
}

/// The cast of Arrow's Rust library, which DataFusion uses.
fn as_in_arrow(value: Expr, declared: Declared, options: Options) -> Result<Expr> {
    let (from, to) = (value.data_type(), declared.data_type);
    if from != to {
        Producer::DataFusion.check_zone(from, "a cast of")?;
        Producer::DataFusion.check_zone(to, "a cast to")?;
    }
    match (from, to) {
        _ if declared.unsigned => to_unsigned(value, to, options),
        (DataType::String, DataType::String) => Ok(value),
        // The engine's strings need not be UTF-8.
        (DataType::Binary, DataType::String) => {
            Expr::call("validate_utf8", vec![value.cast(to, options)?], options)
        }
        (_, DataType::String) => print(&value),
        (DataType::String, Date | TimestampNtz) => {
            truncated(read_time(&value, options)?.cast(to, options)?, declared)
        }
        (DataType::String, _) if !to.is_bytes() => read(&value, to, options),
        (Timestamp | TimestampNtz, Timestamp | TimestampNtz) => truncated(value, declared),
        (Date, Int32 | Int64) => {
            Expr::call_as("reinterpret", vec![value], Int32, options)?.cast(to, options)
        }
        _ if from.is_float() && to.is_decimal() => {
            let factor = float(10f64.powi(to.scale().into()), Float64)?;
            let scaled = call("multiply", &[&value.cast(Float64, options)?, &factor])?;
            let digits = call("float_math", &[&text("round")?, &scaled])?;
            Expr::call_as("float_to_digits", vec![digits], to, options)
        }
        // The engine lets 2^63 through, as Spark does.
        (_, Int64) if from.is_float() => {
            let is_past = call("equal", &[&value, &float(-(i64::MIN as f64), from)?])?;
            call("case", &[&is_past, &float(f64::NAN, from)?, &value])?.cast(to, options)
        }
        _ => value.cast(to, options),
    }
}

/// `to` is the next wider type, in which the engine holds the unsigned one.
fn to_unsigned(value: Expr, to: DataType, options: Options) -> Result<Expr> {
    let from = value.data_type();
    if !from.is_integer() && from.digits().is_none_or(|(_, scale)| scale > 0) {
        return Err(unsupported!("a cast of {from} to an unsigned integer"));
    }
    let bits = if to.is_decimal() { 64 } else { 4 * to.width() };
    let [least, most] = [0, (1 << bits) - 1].map(|limit| Expr::literal(Scalar::Int(limit), to));
    let tests =
        [call("greater_or_equal", &[&value, &least?])?, call("less_or_equal", &[&value, &most?])?];
    let fits = call("and", &[&tests[0], &tests[1]])?;
    let within = match options.overflow {
        Overflow::Error => require(&value, &fits, "value out of range for an unsigned integer")?,
        _ => call("case", &[&fits, &value, &Expr::null(from)])?,
    };
    within.cast(to, options)
}

/// Drops the digits that a timestamp's type lacks.
fn truncated(time: Expr, declared: Declared) -> Result<Expr> {
    if declared.micros_per_unit == 1 {
        return Ok(time);
    }
    let (unit, to) = (integer(declared.micros_per_unit, Int64)?, declared.data_type);
    let coarse =
        Expr::call_as("change_unit", vec![time.clone(), unit.clone(), unit], to, Options::ANSI)?;
    let refusal = "DataFusion's versions differ on how to drop digits of a time before 1970";
    require(&coarse, &call("less_or_equal", &[&coarse, &time])?, refusal)
}

fn print(value: &Expr) -> Result<Expr> {
    match value.data_type() {
        Date => call("time_to_string", &[value]),
        TimestampNtz => {
            let spaced = call("time_to_string", &[value, &integer(0, Int32)?])?;
            let padded = call(
                "concat",
                &[&call("replace", &[&spaced, &text(" ")?, &text("T")?])?, &text("00")?],
            )?;
            // A fraction has three digits or six.
            let excess = text(r"(\.(?:[0-9]{6}|[0-9]{3}))0*$|00$")?;
            call("regex_substitute", &[&padded, &excess, &text("${1}")?, &Expr::boolean(false)])
        }
        of if of.is_float() => call("float_to_text", &[value]),
        _ => call("to_string", &[value]),
    }
}

fn matches(value: &Expr, pattern: &str) -> Result<Expr> {
    call("regex_matches", &[value, &text(pattern)?])
}

/// The engine reads more forms than Arrow, so the others are first replaced by text that is none.
fn read(value: &Expr, to: DataType, options: Options) -> Result<Expr> {
    const BLANKS: &str = r"[\t\n\f\r ]*";
    const NUMBER: &str = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)";
    // With a greater one, only zero fits a decimal.
    const SMALL_EXPONENT: &str = r"[eE](?:-[0-9]{1,4}|\+?(?:[0-2]?[0-9]|3[0-7]))";
    let has_form = |form: &str| matches(value, &format!("^{BLANKS}(?:{form}){BLANKS}$"));
    let known = match to {
        Boolean => {
            let is_word = |words| matches(value, &format!(r"^\s*(?i-u:{words})\s*$"));
            let (is_true, is_false) =
                (is_word("t|tru?|true|y|yes?|on|1")?, is_word("f|fal?|false?|no?|off?|0")?);
            call("case", &[&is_true, &text("t")?, &is_false, &text("f")?, &unreadable(value)?])
        }
        _ if to.is_integer() => {
            call("case", &[&has_form("[+-]?[0-9]+")?, value, &unreadable(value)?])
        }
        _ if to.is_float() => {
            let is_number =
                has_form(&format!("[+-]?(?:{NUMBER}(?:[eE][+-]?[0-9]+)?|(?i-u:inf|infinity))"))?;
            let is_nan = has_form("[+-]?(?i-u:nan)")?;
            call("case", &[&is_number, value, &is_nan, &text("NaN")?, &unreadable(value)?])
        }
        _ => call(
            "case",
            &[
                &has_form(&format!("[+-]?{NUMBER}(?:{SMALL_EXPONENT})?"))?,
                value,
                &unreadable(value)?,
            ],
        ),
    }?;
    Expr::call_as("parse", vec![known], to, options)
}

/// Text that is no value of any type, or NULL where `value` is.
fn unreadable(value: &Expr) -> Result<Expr> {
    call(
        "concat",
        &[&text("?")?, &call("substring", &[value, &integer(1, Int32)?, &integer(0, Int32)?])?],
    )
}

/// Reads the usual forms of ISO 8601. Other text that might name a time is an error.
fn read_time(value: &Expr, options: Options) -> Result<Expr> {
    const USUAL: &str =
        r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,6})?)?$";
    let (is_usual, has_year) = (matches(value, USUAL)?, matches(value, "[0-9]{4}")?);
    let known = call("case", &[&is_usual, value, &unreadable(value)?])?;
    let is_sure = call("or", &[&is_usual, &call("not", &[&has_year])?])?;
    let refusal = "Fusion reads a time only as YYYY-MM-DD or YYYY-MM-DD HH:MM:SS.ffffff";
    Expr::call("string_to_timestamp", vec![require(&known, &is_sure, refusal)?], options)
}
