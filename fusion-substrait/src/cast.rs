//! Casts.

use crate::{literal::parse_time, message::Message, plan::Converter, schema};
use crate::{relation::Relation, types::Declared};
use fusion_core::{DataType, Expr, MAX_PRECISION, Options, Result, Scalar, unsupported};

impl Converter<'_> {
    /// Reads a `Cast`.
    pub fn cast(&mut self, cast: &Message, input: &Relation) -> Result<Expr> {
        let Declared { data_type: to, length, .. } =
            self.declared(&cast.child("type", schema::TYPE)?)?;
        let value = self.operand(cast, "input", input)?;
        let behaviours = ["UNSPECIFIED", "RETURN_NULL", "THROW_EXCEPTION"];
        let options = match cast.choice("failure_behavior", "FAILURE_BEHAVIOR_", &behaviours)? {
            "RETURN_NULL" => Options::TRY,
            _ => Options::ANSI,
        };
        let from = value.data_type();
        let rounds = to.is_integer() && self.producer.rounds_to_integer();
        match (value.as_literal(), length) {
            (Some(Scalar::Null), _) => Ok(Expr::null(to)),
            (Some(Scalar::Bytes(bytes)), Some(length)) if bytes.len() <= length => {
                value.cast(to, options)
            }
            (_, Some(length)) => Err(unsupported!("a cast to a {to} of length {length}")),
            (Some(Scalar::Bytes(text)), _)
                if matches!(to, DataType::Date | DataType::TimestampNtz) =>
            {
                parse_time(text, to)
            }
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
