//! Loop IR: a small typed language of loops over columns. The emitters know this and no SQL.
//!
//! A [`Routine`] is a prologue and some loops. Every loop runs over the same rows, `0..rows`, and
//! its body has no branch but the exit of a [`Statement::Fail`]. No operation traps or has
//! undefined results, so a body can be computed for any row, also a NULL or filtered one. The
//! exception is a [`Foreign`] call, which says for which rows it is made.
//!
//! The machine code of a routine is an [`Entry`].

mod builder;
mod foreign;
mod helper;
mod text;
mod types;
mod vectorize;
mod verify;

pub(crate) use builder::Builder;
pub use foreign::{Calls, Foreign};
pub use helper::Helper;
pub use types::Type;
pub use vectorize::VectorLoop;

use crate::Fault;
use serde::{Deserialize, Serialize};

/// The result of an [`Op`]: its position in [`Routine::values`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

/// An address that the caller passes: its position in [`Routine::pointers`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pointer(pub u32);

/// What the caller must pass for a [`Pointer`]. Inputs and outputs are the loop's own, by position.
///
/// Every address is aligned for its type, and nothing that is written overlaps anything else.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binding {
    /// The values of an input: one a row, or one in all if the input is a constant.
    Values(u32),
    /// Its validity: a byte for each value, 1 unless it is NULL.
    Validity(u32),
    /// One `f64` that is at least the absolute value of each of its values.
    Magnitude(u32),
    /// A byte for each row, 1 unless a filter has dropped it.
    Mask,
    /// Room for the values of an output.
    Output(u32),
    /// Room for its validity. An output without this binding has no NULL.
    OutputValidity(u32),
    /// The records of an aggregation, aligned to 8 bytes only.
    Records,
    /// A [`Calls`].
    Calls,
}

/// A place in memory that is not a column: `pointer + index * stride + offset`, in bytes.
/// It may be unaligned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cell {
    /// The start of the records.
    pub pointer: Pointer,
    /// An `i32` that is not negative. `None` is the first record.
    pub index: Option<Value>,
    /// The size of a record.
    pub stride: u32,
    /// The place within the record.
    pub offset: u32,
}

/// An operation on one value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Unary {
    /// The other boolean.
    Not,
    /// The negative. Integers wrap.
    Negate,
    /// The absolute value. Integers wrap.
    Abs,
    /// The value in the result's type, as Rust's `as` gives it. Nothing converts to `bool`, and
    /// neither `bool` nor `i128` to or from a float.
    Convert,
    /// The bits of an `i64` as an `f64`, or the other way.
    Reinterpret,
}

/// An operation on two values of one type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Binary {
    /// Integers wrap.
    Add,
    /// Integers wrap.
    Subtract,
    /// Integers wrap.
    Multiply,
    /// Integers truncate and wrap, and a divisor of 0 counts as 1. Not for `i128`.
    Divide,
    /// What [`Binary::Divide`] leaves. For integers below `i128`.
    Remainder,
    /// For booleans and integers.
    And,
    /// For booleans and integers.
    Or,
    /// For booleans and integers.
    Xor,
    /// For integers.
    Min,
    /// For integers.
    Max,
    /// Gives a `bool`. Floats follow IEEE 754. Not for booleans.
    Equal,
    /// Like [`Binary::Equal`]. Integers are signed.
    Less,
    /// Like [`Binary::Equal`]. Integers are signed.
    LessOrEqual,
}

impl Binary {
    /// Whether the result is a `bool` whatever the operands are.
    pub fn compares(self) -> bool {
        matches!(self, Binary::Equal | Binary::Less | Binary::LessOrEqual)
    }

    /// The constant from which a [`Statement::Reduce`] starts.
    pub fn identity(self, of: Type) -> i128 {
        match self {
            Binary::Min => of.greatest(),
            Binary::Max => of.least(),
            _ => 0,
        }
    }
}

/// How a value is computed. Operands come earlier in [`Routine::values`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Op {
    /// An integer, 0 or 1 for a boolean, or the bits of a float.
    Constant(i128),
    /// The number of rows, as `i64`.
    Rows,
    /// The current row's element of a column. A `bool` is a byte, 0 or 1.
    Load(Pointer),
    /// What a cell holds at this point of the block.
    Read(Cell),
    /// See [`Unary`].
    Unary(Unary, Value),
    /// See [`Binary`].
    Binary(Binary, Value, Value),
    /// The second value if the first is true, else the third.
    Select(Value, Value, Value),
    /// A Rust function, for rare work that is too long to spell out. It takes each argument and
    /// gives its result as an `i128` in the form of [`Op::Constant`]: see [`Helper::call`].
    Call(Helper, [Value; 4]),
    /// See [`Foreign`].
    Foreign(Foreign),
}

impl Op {
    /// The values that it uses.
    pub fn operands(&self) -> Vec<Value> {
        let mut operands = Vec::new();
        self.map(|value| {
            operands.push(value);
            value
        });
        operands
    }

    /// The same operation on other values.
    pub fn map(&self, mut replace: impl FnMut(Value) -> Value) -> Op {
        match *self {
            Op::Constant(_) | Op::Rows | Op::Load(_) => *self,
            Op::Read(cell) => Op::Read(Cell { index: cell.index.map(replace), ..cell }),
            Op::Unary(op, a) => Op::Unary(op, replace(a)),
            Op::Binary(op, a, b) => Op::Binary(op, replace(a), replace(b)),
            Op::Select(test, a, b) => Op::Select(replace(test), replace(a), replace(b)),
            Op::Call(helper, args) => Op::Call(helper, args.map(replace)),
            Op::Foreign(part) => Op::Foreign(part.map(replace)),
        }
    }
}

/// One step of a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Statement {
    /// Computes a value. Those of the prologue can be used in every loop. Two loops may each
    /// compute the same value.
    Let(Value),
    /// In the prologue: returns [`REFUSED`] unless the value is true. Nothing has been written.
    Assume(Value),
    /// In a loop: stores the current row's element of a column.
    Store(Pointer, Value),
    /// Stores a value in a cell.
    Write(Cell, Value),
    /// In the last loop: if the value is true, returns the [`Failure`] of the current row, with
    /// this position in [`Routine::faults`]. Columns hold the results of the rows before it.
    /// Cells hold anything.
    Fail(Value, u32),
    /// In a loop: combines the value of all rows, in any order, by [`Binary::Add`],
    /// [`Binary::Min`] or [`Binary::Max`] in the value's own type. After the loop, converts the
    /// result to `Type` and combines it in the same way with the cell, which has no index.
    Reduce(Binary, Value, Cell, Type),
}

impl Statement {
    /// The values that it defines or uses.
    pub fn values(&self) -> Vec<Value> {
        let mut values = Vec::new();
        self.map(|value| {
            values.push(value);
            value
        });
        values
    }

    /// The same statement on other values.
    pub fn map(&self, mut replace: impl FnMut(Value) -> Value) -> Statement {
        match *self {
            Self::Let(value) => Self::Let(replace(value)),
            Self::Assume(value) => Self::Assume(replace(value)),
            Self::Store(pointer, value) => Self::Store(pointer, replace(value)),
            Self::Write(cell, value) => {
                Self::Write(Cell { index: cell.index.map(&mut replace), ..cell }, replace(value))
            }
            Self::Fail(value, site) => Self::Fail(replace(value), site),
            Self::Reduce(how, value, cell, total) => Self::Reduce(how, replace(value), cell, total),
        }
    }
}

/// A loop over the rows.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Loop {
    /// What is done for each row.
    pub body: Vec<Statement>,
}

/// Why a [`Statement::Fail`] fails.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FaultSite {
    /// The kind of failure.
    pub fault: Fault,
    /// The words for the user.
    pub message: String,
}

/// The unit that an emitter compiles.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Routine {
    /// What the caller passes, in order, and the type of each element. Records count as `i8`.
    pub pointers: Vec<(Binding, Type)>,
    /// How each value is computed, and its type.
    pub values: Vec<(Op, Type)>,
    /// Runs once.
    pub prologue: Vec<Statement>,
    /// Run one after another.
    pub loops: Vec<Loop>,
    /// The ways in which it fails.
    pub faults: Vec<FaultSite>,
}

impl Routine {
    /// How `value` is computed.
    pub fn op(&self, value: Value) -> Op {
        self.values[value.0 as usize].0
    }

    /// The type of `value`.
    pub fn type_of(&self, value: Value) -> Type {
        self.values[value.0 as usize].1
    }
}

/// A compiled routine. It returns [`DONE`], [`REFUSED`] or an encoded [`Failure`].
///
/// # Safety
/// `pointers` holds an address for each of [`Routine::pointers`], as its [`Binding`] describes,
/// for `rows` rows, and `rows` is below 2^31.
pub type Entry = unsafe extern "C" fn(pointers: *const *mut u8, rows: usize) -> i64;

/// The routine ran for every row.
pub const DONE: i64 = -1;
/// An assumption did not hold, and the routine did nothing.
pub const REFUSED: i64 = -2;

/// The first row that failed. A routine returns it as `site << 32 | row`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Failure {
    /// The row.
    pub row: usize,
    /// A position in [`Routine::faults`].
    pub site: usize,
}

impl Failure {
    /// The failure that a routine returned, if any.
    pub fn decode(status: i64) -> Option<Failure> {
        (status >= 0)
            .then_some(Failure { row: status as u32 as usize, site: (status >> 32) as usize })
    }
}
