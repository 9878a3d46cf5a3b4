//! The scalar functions of the standard and of DataFusion, in terms of the engine's.

mod comparison;
mod numbers;
mod patterns;
mod strings;
mod time;

use crate::options::Choices;
use crate::types::Declared;
use crate::{expression::Arguments, literal::Interval};
use crate::{message::Message, plan::Converter, producer::Producer};
use fusion_core::{DataType, Expr, Options, Result, Scalar, coerce, unsupported};

/// One call of such a function.
pub struct Standard<'a> {
    name: &'a str,
    values: &'a [Expr],
    words: &'a [String],
    intervals: &'a [(usize, Interval)],
    declared: Option<Declared>,
    options: Options,
    choices: Choices,
    producer: Producer,
}

/// What a family of functions makes of a call: nothing, if it is not one of theirs.
type Found = Result<Option<Expr>>;

impl Converter<'_> {
    /// Calls a standard function. The result has the declared type, if the plan gives one.
    pub fn standard(&self, call: &Message, name: &str, arguments: &Arguments) -> Result<Expr> {
        let Arguments { values, words, intervals } = arguments;
        let (options, choices) = self.meaning(call, arguments.widest())?;
        let declared = self.declared_output(call)?;
        let producer = self.producer;
        Standard { name, values, words, intervals, declared, options, choices, producer }.result()
    }
}

impl Standard<'_> {
    fn result(&self) -> Result<Expr> {
        let name = self.name;
        let mut found = self.of_time()?;
        match (self.words, self.intervals) {
            _ if found.is_some() => {}
            ([word, ..], _) => return Err(unsupported!("the argument {word} of {name}")),
            (_, [_, ..]) => return Err(unsupported!("an interval as an argument of {name}")),
            _ => {}
        }
        for family in [Self::comparison, Self::of_numbers, Self::of_strings, Self::of_pattern] {
            if found.is_none() {
                found = family(self)?;
            }
        }
        let result = found.ok_or_else(|| {
            let types: Vec<_> = self.values.iter().map(|of| of.data_type().to_string()).collect();
            unsupported!("the function {name:?} of ({})", types.join(", "))
        })?;
        match self.declared {
            // DuckDB declares its operands' type for a comparison.
            Some(declared) if result.data_type() != DataType::Boolean => {
                result.cast(declared.data_type, Options::ANSI)
            }
            _ => Ok(result),
        }
    }

    /// Calls a function of the engine with this call's options, on arguments of a common type.
    fn call(&self, name: &str, args: &[&Expr]) -> Result<Expr> {
        coerce(name, args.iter().copied().cloned().collect(), self.options)
    }

    /// The same on this call's own arguments.
    fn renamed(&self, name: &str) -> Result<Expr> {
        coerce(name, self.values.to_vec(), self.options)
    }

    fn is_datafusion(&self) -> bool {
        self.producer == Producer::DataFusion
    }

    /// The text of an argument that must be a literal.
    fn literal_text<'e>(&self, value: &'e Expr, what: &str) -> Result<&'e str> {
        text_of(value).ok_or_else(|| unsupported!("{} whose {what} is not a literal", self.name))
    }
}

/// Calls a function of the engine that no option affects, on arguments of a common type.
pub fn call(name: &str, args: &[&Expr]) -> Result<Expr> {
    coerce(name, args.iter().copied().cloned().collect(), Options::ANSI)
}

pub fn text(value: &str) -> Result<Expr> {
    Expr::literal(Scalar::Bytes(value.into()), DataType::String)
}

pub fn integer(value: i64, of: DataType) -> Result<Expr> {
    Expr::literal(Scalar::Int(value.into()), of)
}

pub fn float(value: f64, of: DataType) -> Result<Expr> {
    Expr::literal(Scalar::Float(value), of)
}

/// `value`, or an error where `holds` is FALSE.
pub fn require(value: &Expr, holds: &Expr, otherwise: &str) -> Result<Expr> {
    call("require", &[value, holds, &text(otherwise)?])
}

fn text_of(value: &Expr) -> Option<&str> {
    match value.as_literal()? {
        Scalar::Bytes(bytes) => str::from_utf8(bytes).ok(),
        _ => None,
    }
}

fn integer_of(value: &Expr) -> Option<i64> {
    match value.as_literal()? {
        &Scalar::Int(number) if value.data_type().is_integer() => number.try_into().ok(),
        _ => None,
    }
}

fn null_if_any(values: &[Expr], otherwise: Expr) -> Result<Expr> {
    let tests = values.iter().map(|value| call("is_null", &[value]));
    let any = Expr::call("or", tests.collect::<Result<_>>()?, Options::ANSI)?;
    call("case", &[&any, &Expr::null(otherwise.data_type()), &otherwise])
}
