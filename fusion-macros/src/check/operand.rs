//! Gives literals their types, and applies the engine's functions.

use super::all;
use super::literal::{Context, Literal};
use crate::parse::spelling;
use fusion_core::{DataType, Expr, Function, Options, coerce, common_type};
use proc_macro2::Span;
use syn::{Error, Result};

/// Their decimal results depend on the digits of each operand, so a literal keeps its own.
const ARITHMETIC: &[&str] = &["add", "subtract", "multiply", "divide", "quotient", "remainder"];
/// The other functions that bring their numbers to one type.
const UNIFYING: &[&str] = &[
    "equal",
    "not_equal",
    "less",
    "less_or_equal",
    "greater",
    "greater_or_equal",
    "not_distinct",
    "in",
    "case",
    "coalesce",
    "least",
    "greatest",
];

/// An expression whose type may yet depend on what stands beside it.
#[derive(Clone)]
pub enum Operand {
    Typed(Expr),
    Literal(Literal),
}

impl Operand {
    pub fn typed(self, context: Context) -> Result<Expr> {
        match self {
            Operand::Typed(expr) => Ok(expr),
            Operand::Literal(literal) => literal.typed(context),
        }
    }
}

pub fn convert(value: Operand, to: DataType, options: Options, span: Span) -> Result<Expr> {
    let value = value.typed(Context::Beside(to))?;
    let from = spelling(value.data_type());
    value.cast(to, options).map_err(|_| {
        let casts =
            "among numbers and bool, among dates and timestamps, or between String and Binary";
        Error::new(span, format!("{from} does not cast to {}: cast {casts}", spelling(to)))
    })
}

/// Gives each literal the type of the operands beside it, where it can take it.
pub fn typed(name: &str, operands: Vec<Operand>) -> Result<Vec<Expr>> {
    let count = operands.len();
    let is_condition =
        |position: usize| name == "case" && position.is_multiple_of(2) && position + 1 < count;
    let values = || operands.iter().enumerate().filter(|(position, _)| !is_condition(*position));
    let fixed = values().filter_map(|(_, operand)| match operand {
        Operand::Typed(expr) => Some(expr.data_type()),
        Operand::Literal(_) => None,
    });
    let own = values().filter_map(|(_, operand)| operand.clone().typed(Context::Alone).ok());
    let common = |a, b| common_type(a, b).unwrap_or(a);
    let adopts = |number: DataType| {
        UNIFYING.contains(&name) || ARITHMETIC.contains(&name) && !number.is_decimal()
    };
    let context = match fixed.reduce(common) {
        Some(number) if number.is_numeric() && !adopts(number) => Context::Null(number),
        Some(other) => Context::Beside(other),
        None => {
            own.map(|expr| expr.data_type()).reduce(common).map_or(Context::Alone, Context::Null)
        }
    };
    all(operands.into_iter().map(|operand| operand.typed(context)))
}

pub fn apply(name: &str, operands: Vec<Operand>, options: Options, span: Span) -> Result<Expr> {
    let args = typed(name, operands)?;
    let types: Vec<DataType> = args.iter().map(Expr::data_type).collect();
    let called = match (name, &types[..]) {
        ("subtract", [DataType::Date, DataType::Date]) => Expr::call("days_between", args, options),
        ("add", [DataType::Date, days]) | ("subtract", [DataType::Date, days])
            if days.is_integer() =>
        {
            shift_date(&args, name == "subtract", options)
        }
        _ => coerce(name, args, options),
    };
    called.map_err(|error| {
        let mut spelt: Vec<String> = types.iter().map(|&each| spelling(each)).collect();
        let mismatched = types.iter().any(|&each| common_type(types[0], each).is_none());
        let summary = Function::named(name).map_or("", Function::summary);
        spelt.truncate(8);
        let types = spelt.join(", ");
        Error::new(
            span,
            match error {
                fusion_core::Error::Invalid(_) if mismatched => {
                    format!("{error}: convert one with `as`")
                }
                fusion_core::Error::Unsupported(what) if what.starts_with(name) => {
                    format!("`{name}` does not take ({types}). {summary}")
                }
                _ => error.to_string(),
            },
        )
    })
}

fn shift_date(args: &[Expr], backwards: bool, options: Options) -> fusion_core::Result<Expr> {
    let mut days = args[1].clone().cast(DataType::Int32, options)?;
    if backwards {
        // Dates wrap in every mode.
        days = Expr::call("negate", vec![days], Options::LEGACY)?;
    }
    Expr::call("add_days", vec![args[0].clone(), days], options)
}
