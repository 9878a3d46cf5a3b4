//! Scalar functions. Each is one entry in one of these files, and its meaning is written once:
//! as a lowering, as a kernel over a batch, or in terms of other functions.

mod arithmetic;
mod bits;
mod bloom;
mod cast;
mod characters;
mod coerce;
pub(crate) mod comparison;
mod datetime;
mod decimal;
mod entry;
mod foreign;
pub mod hash;
mod host;
mod kernel;
mod letter_case;
mod like;
mod logic;
#[cfg(test)]
mod manual;
mod math;
mod membership;
mod native;
mod nested;
mod numbers;
pub mod percentile;
mod strings;
pub(crate) mod tables;
mod text;
mod time;

pub use bloom::BloomFilter;
pub use coerce::{coerce, common_type};
pub use kernel::{Argument, Declined, Kernel, KernelBatch, RowError};

use crate::expr::List;
use crate::lower::{LoopInput, Lowering, Val};
use crate::{DataType, Error, Expr, Options, Result, Scalar, invalid, unsupported};
use serde::{Deserialize, Serialize};
use std::fmt;

const FAMILIES: &[&[Definition]] = &[
    arithmetic::FUNCTIONS,
    math::FUNCTIONS,
    bits::FUNCTIONS,
    decimal::FUNCTIONS,
    comparison::FUNCTIONS,
    logic::FUNCTIONS,
    membership::FUNCTIONS,
    tables::FUNCTIONS,
    bloom::FUNCTIONS,
    percentile::FUNCTIONS,
    cast::FUNCTIONS,
    strings::FUNCTIONS,
    like::FUNCTIONS,
    characters::FUNCTIONS,
    letter_case::FUNCTIONS,
    datetime::FUNCTIONS,
    time::dates::FUNCTIONS,
    time::local::FUNCTIONS,
    time::arithmetic::FUNCTIONS,
    time::units::FUNCTIONS,
    time::intervals::FUNCTIONS,
    time::recognize::FUNCTIONS,
    time::parse::FUNCTIONS,
    time::format::FUNCTIONS,
    hash::FUNCTIONS,
    nested::STRUCTS,
    nested::ARRAYS,
    nested::ARRAY_EDITS,
    nested::ARRAY_SETS,
    nested::MAPS,
    native::FUNCTIONS,
    host::FUNCTIONS,
];

/// The entry of a function.
pub(crate) struct Definition {
    name: &'static str,
    /// One line for the table of functions.
    summary: &'static str,
    /// The result type for these argument types and, where the caller chose one, this result type.
    result: fn(&[DataType], Option<DataType>) -> Option<DataType>,
    order: Order,
    body: fn(&Call) -> Body,
}

/// Which arguments are evaluated, and so may fail.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    /// Left to right, until one is NULL.
    UntilNull,
    /// The second, then the first unless that has made the result NULL.
    DivisorFirst,
    /// All of them.
    All,
    /// Left to right, until the result is known.
    UntilDecided,
}

/// How a call is computed.
pub(crate) enum Body {
    /// Inside the loop.
    Inline(fn(&mut Lowering, &Call, &[Val]) -> Val),
    /// Between loops, for a batch at a time. `can_fail` is whether it may decline a row.
    Kernel { prepare: Prepare, can_fail: bool, nulls: Nulls },
    /// As an expression of other functions, which replaces the call.
    Rewrite(fn(&[Expr], Options) -> Result<Expr>),
}

/// Readies a kernel, given the value of each argument that is the same for all rows.
pub(crate) type Prepare = fn(&Call, &[Option<Scalar>]) -> Result<Kernel>;

/// Where a kernel's result is NULL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    /// Exactly where an argument is.
    Same,
    /// There, and where the kernel says.
    More,
    /// Only where the kernel says.
    Own,
    /// Nowhere.
    Never,
}

impl Body {
    /// A kernel that gives every row a value, with `fill`, `test` or `write`.
    fn infallible(prepare: Prepare) -> Body {
        Body::Kernel { prepare, can_fail: false, nulls: Nulls::Same }
    }

    /// A kernel that may give NULL, with `try_fill` or `try_write`.
    fn partial(prepare: Prepare) -> Body {
        Body::Kernel { prepare, can_fail: false, nulls: Nulls::More }
    }

    /// The same for one that may also decline a row.
    fn declining(prepare: Prepare) -> Body {
        Body::Kernel { prepare, can_fail: true, nulls: Nulls::More }
    }

    /// Has a partial or declining kernel compute the rows with NULL arguments too.
    fn taking_nulls(mut self) -> Body {
        if let Body::Kernel { nulls, .. } = &mut self {
            *nulls = Nulls::Own;
        }
        self
    }
}

/// A scalar function.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Function(&'static Definition);

impl Function {
    /// Every function.
    pub fn all() -> impl Iterator<Item = Function> {
        [FAMILIES, numbers::FAMILIES, text::FAMILIES]
            .into_iter()
            .flatten()
            .copied()
            .flatten()
            .map(Function)
    }

    /// The function of this name.
    pub fn named(name: &str) -> Result<Function> {
        Self::all()
            .find(|function| function.name() == name)
            .ok_or_else(|| unsupported!("the function {name:?}"))
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// What it does, in one line.
    pub fn summary(self) -> &'static str {
        self.0.summary
    }

    /// Whether it may have effects, or give another result for the same arguments.
    pub(crate) fn has_effects(self) -> bool {
        self == foreign::FUNCTION || self.name() == host::FOR_EACH_ROW
    }

    pub(crate) fn order(self) -> Order {
        self.0.order
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Function {}

impl std::hash::Hash for Function {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl From<Function> for String {
    fn from(function: Function) -> String {
        function.name().to_owned()
    }
}

impl TryFrom<String> for Function {
    type Error = Error;

    fn try_from(name: String) -> Result<Function> {
        if name == foreign::FUNCTION.name() {
            Ok(foreign::FUNCTION)
        } else {
            Function::named(&name)
        }
    }
}

/// A function with everything that decides its meaning.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    /// The function.
    pub function: Function,
    /// The type of each argument.
    pub args: Vec<DataType>,
    /// The value of each argument that is a literal.
    pub literals: Vec<Option<Scalar>>,
    /// The result type.
    pub result: DataType,
    /// Its meaning at the edges.
    pub options: Options,
}

impl Call {
    pub(crate) fn new(
        function: Function,
        args: &[Expr],
        result: DataType,
        options: Options,
    ) -> Call {
        let literals = args.iter().map(|arg| arg.as_literal().cloned()).collect();
        Call {
            function,
            args: args.iter().map(Expr::data_type).collect(),
            literals,
            result,
            options,
        }
    }

    /// Checks the types of a call.
    pub(crate) fn checked(
        function: Function,
        args: &[Expr],
        wanted: Option<DataType>,
        options: Options,
    ) -> Result<Call> {
        let mut call = Call::new(function, args, DataType::Boolean, options);
        let (name, types) = (function.name(), List(&call.args[..call.args.len().min(16)]));
        call.result = match ((function.0.result)(&call.args, wanted), wanted) {
            (Some(result), None) if name == "round" => math::rounded_type(&call).unwrap_or(result),
            (Some(result), None) => result,
            (Some(result), Some(wanted)) if result == wanted => result,
            (Some(result), Some(wanted)) => {
                return Err(invalid!("{name}({types}) gives {result}, not {wanted}"));
            }
            (None, Some(wanted)) => return Err(unsupported!("{name}({types}) giving {wanted}")),
            (None, None) => return Err(unsupported!("{name}({types})")),
        };
        if let Body::Kernel { prepare, .. } = call.body() {
            drop(prepare(&call, &call.literals)?);
        }
        Ok(call)
    }

    pub(crate) fn body(&self) -> Body {
        (self.function.0.body)(self)
    }

    /// Readies a call that runs between loops, given the value of each constant argument.
    pub fn kernel(&self, constants: &[Option<Scalar>]) -> Result<Kernel> {
        match self.body() {
            Body::Kernel { prepare, .. } => prepare(self, constants),
            _ => Err(Error::Internal(format!("{self} is not a kernel"))),
        }
    }

    /// Where the result of a call that runs between loops is NULL.
    pub fn nulls(&self) -> Nulls {
        if let Body::Kernel { nulls, .. } = self.body() { nulls } else { Nulls::Same }
    }

    /// If its result is a position in a list of literals, how many positions there are.
    pub fn positions(&self) -> Option<usize> {
        tables::positions(self)
    }

    /// Whether only the run's host knows what it means.
    pub fn is_hosted(&self) -> bool {
        host::FUNCTIONS.iter().any(|own| own.name == self.function.name())
    }

    /// Whether it may be computed for other values than the rows', such as a dictionary's.
    pub fn is_pure(&self) -> bool {
        !self.function.has_effects()
    }

    /// Whether some row could make it raise an error.
    pub fn can_fail(&self) -> bool {
        self.behaviour(&vec![true; self.args.len()]).0
    }

    /// Whether it may be NULL, given which arguments may be.
    pub(crate) fn nullable(&self, args: &[bool]) -> bool {
        self.behaviour(args).1
    }

    /// Whether it can fail and whether it can be NULL, read off its lowering so that they cannot
    /// disagree with it.
    fn behaviour(&self, nullable: &[bool]) -> (bool, bool) {
        match self.body() {
            Body::Inline(lower) => {
                let mut cx = Lowering::new(false);
                let arg = |(index, &data_type): (usize, &DataType)| match &self.literals[index] {
                    Some(literal) if !data_type.is_view() => cx.literal(literal, data_type),
                    _ => cx.input(
                        index,
                        LoopInput { data_type, nullable: true, constant: false },
                        nullable[index],
                    ),
                };
                let args: Vec<Val> = self.args.iter().enumerate().map(arg).collect();
                let result = lower(&mut cx, self, &args);
                (cx.ir.has_failures(), cx.ir.as_constant(result.valid) != Some(1))
            }
            Body::Kernel { can_fail, nulls, .. } => (
                can_fail,
                nulls != Nulls::Never && (nulls != Nulls::Same || nullable.contains(&true)),
            ),
            Body::Rewrite(_) => (true, true),
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({}) -> {}", self.function.name(), List(&self.args), self.result)
    }
}

/// The one type that all of `types` have.
fn same(types: &[DataType]) -> Option<DataType> {
    types.first().copied().filter(|first| types.iter().all(|other| other == first))
}
