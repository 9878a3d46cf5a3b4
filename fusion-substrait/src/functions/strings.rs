//! Functions of strings.

use super::{Found, Standard, call, integer, integer_of, require, text};
use crate::producer::Producer;
use fusion_core::DataType::{self, Int32, Int64};
use fusion_core::{Expr, Options, Result, unsupported};

/// Counts and positions are cut to this, within which the engine's `i32` arithmetic is exact.
const FAR: i64 = (1 << 30) - 1;

impl Standard<'_> {
    pub(super) fn of_strings(&self) -> Found {
        let (name, values) = (self.name, self.values);
        let result = match (name, values) {
            (
                "upper" | "lower" | "reverse" | "replace" | "concat_ws" | "octet_length"
                | "bit_length" | "translate" | "ascii" | "find_in_set",
                _,
            )
            | ("levenshtein", [_, _]) => self.renamed(name),
            ("char_length" | "character_length", _) => self.renamed("length"),
            ("starts_with" | "ends_with" | "contains", [whole, part]) => {
                call(name, &[&self.in_one_case(whole)?, &self.in_one_case(part)?])
            }
            ("strpos", _) => self.renamed("instr"),
            ("str_concat", _) => self.renamed("concat"),
            ("concat", [_, ..]) => self.concat(),
            ("substring" | "substr", [whole, start, length @ ..]) if length.len() < 2 => {
                self.substring(whole, start, length.first())
            }
            ("left" | "right", [whole, count]) => end(name == "left", whole, &narrow(count)?),
            ("trim" | "btrim", _) => self.trim("trim"),
            ("ltrim", _) => self.trim("trim_start"),
            ("rtrim", _) => self.trim("trim_end"),
            ("lpad" | "rpad", [whole, length]) => {
                call(name, &[whole, &narrow(length)?, &text(" ")?])
            }
            ("lpad" | "rpad", [whole, length, fill]) => {
                call(name, &[whole, &narrow(length)?, fill])
            }
            ("repeat", [part, times]) => call(name, &[part, &narrow(times)?]),
            ("split_part", [whole, delimiter, at]) => call(name, &[whole, delimiter, &narrow(at)?]),
            ("md5", [value]) if self.is_datafusion() => {
                call(name, &[&value.clone().cast(DataType::Binary, Options::ANSI)?])
            }
            _ => return Ok(None),
        };
        result.map(Some)
    }

    fn in_one_case(&self, value: &Expr) -> Result<Expr> {
        match self.choices.get("case_sensitivity") {
            Some("CASE_INSENSITIVE") => call("lower", &[value]),
            _ => Ok(value.clone()),
        }
    }

    fn concat(&self) -> Result<Expr> {
        match (self.choices.get("null_handling"), self.producer) {
            (Some("IGNORE_NULLS"), _) | (None, Producer::DataFusion) => {
                Expr::call("concat_ws", [&[text("")?], self.values].concat(), self.options)
            }
            // It may stand for either of DuckDB's `concat` and `||`.
            (None, Producer::DuckDb) => Err(unsupported!("DuckDB's concat with no null_handling")),
            _ => self.renamed("concat"),
        }
    }

    fn trim(&self, name: &str) -> Result<Expr> {
        match self.values {
            [whole, set] if super::text_of(set) == Some(" ") => call(name, &[whole]),
            [_, _] => self.renamed(&format!("{name}_of")),
            _ => self.renamed(name),
        }
    }

    fn substring(&self, whole: &Expr, start: &Expr, length: Option<&Expr>) -> Result<Expr> {
        let mut length = length
            .map(|length| at_least(0, length, "substring of a negative length"))
            .transpose()?;
        let default = if self.is_datafusion() { "LEFT_OF_BEGINNING" } else { "ERROR" };
        let start = match self.choices.get("negative_start").unwrap_or(default) {
            _ if integer_of(start) >= Some(1) => start.clone(),
            "WRAP_FROM_END" => start.clone(),
            "ERROR" => at_least(1, start, "substring from before the first character")?,
            _ => {
                let one = integer(1, Int64)?;
                let is_before = call("less", &[start, &one])?;
                // The positions before the first character use up the length.
                if let Some(length) = &mut length {
                    let rest = call("subtract", &[&call("add", &[length, start])?, &one])?;
                    *length = call("case", &[&is_before, &rest, length])?;
                }
                call("case", &[&is_before, &one, start])?
            }
        };
        let numbers = [start].into_iter().chain(length).map(|number| narrow(&number));
        let args = [Ok(whole.clone())].into_iter().chain(numbers);
        Expr::call("substring", args.collect::<Result<_>>()?, Options::ANSI)
    }
}

/// The first or last `count` characters, or for a negative count all but that many at the other end.
fn end(is_left: bool, whole: &Expr, count: &Expr) -> Result<Expr> {
    let [zero, one] = [integer(0, Int32)?, integer(1, Int32)?];
    let (kept, rest) = if is_left {
        let rest = call("add", &[&call("length", &[whole])?, count])?;
        (call("substring", &[whole, &one, count])?, call("substring", &[whole, &one, &rest])?)
    } else {
        let (from_end, after) = (call("negate", &[count])?, call("subtract", &[&one, count])?);
        (call("substring", &[whole, &from_end])?, call("substring", &[whole, &after])?)
    };
    match integer_of(count) {
        Some(1..) => Ok(kept),
        Some(..=-1) => Ok(rest),
        _ => {
            let none = call("substring", &[whole, &one, &zero])?;
            let [is_above, is_below] = ["greater", "less"].map(|test| call(test, &[count, &zero]));
            let is_zero = call("equal", &[count, &zero])?;
            call(
                "case",
                &[
                    &is_above?,
                    &kept,
                    &is_below?,
                    &rest,
                    &is_zero,
                    &none,
                    &Expr::null(whole.data_type()),
                ],
            )
        }
    }
}

fn at_least(least: i64, number: &Expr, otherwise: &str) -> Result<Expr> {
    if integer_of(number) >= Some(least) {
        return Ok(number.clone());
    }
    require(number, &call("greater_or_equal", &[number, &integer(least, Int32)?])?, otherwise)
}

/// A count or position as an `i32`.
fn narrow(number: &Expr) -> Result<Expr> {
    if let Some(known) = integer_of(number) {
        return integer(known.clamp(-FAR, FAR), Int32);
    }
    if !number.data_type().is_integer() {
        return Err(unsupported!("a {} as a count or position", number.data_type()));
    }
    let [least, most] = [integer(-FAR, Int32)?, integer(FAR, Int32)?];
    let [is_below, is_above] =
        [call("less", &[number, &least])?, call("greater", &[number, &most])?];
    call("case", &[&is_below, &least, &is_above, &most, number])?.cast(Int32, Options::LEGACY)
}
