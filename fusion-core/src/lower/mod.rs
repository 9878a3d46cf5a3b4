//! Lowers one loop of a pipeline to Loop IR, for a given shape of batch.
//!
//! Every variant comes from the same lowering. An input without NULLs has a constant validity, so
//! the builder folds its null handling away, and range analysis drops the checks that cannot fire.

mod accumulate;
mod value;

pub(crate) use value::{Lowering, NARROW, Range, Val};

use crate::functions::{Body, Call};
use crate::ir::{Binding, Routine, Statement, Type};
use crate::layout::Accumulator;
use crate::{DataType, Error, Result, Scalar};
use serde::{Deserialize, Serialize};

/// A column that a loop reads.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct LoopInput {
    /// Its type.
    pub data_type: DataType,
    /// Whether it may ever hold a NULL.
    pub nullable: bool,
    /// Whether it is one value for all rows.
    pub constant: bool,
}

/// One thing that a loop does for a row. Terms refer to earlier ones by position.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Term {
    Input(usize),
    Literal(Scalar, DataType),
    /// A call may fail only where its guard is true.
    Call {
        call: Call,
        args: Vec<usize>,
        guard: Option<usize>,
    },
    /// Adds terms to an aggregate: that of the record which `group` names, or the only one.
    Accumulate {
        accumulator: Accumulator,
        values: Vec<usize>,
        group: Option<usize>,
        stride: u32,
    },
}

/// What one loop computes, before anything is known about a batch.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LoopSpec {
    /// What it reads.
    pub inputs: Vec<LoopInput>,
    /// The type of each column that it writes.
    pub outputs: Vec<DataType>,
    /// Whether a filter comes before it.
    pub filtered: bool,
    pub(crate) terms: Vec<Term>,
    /// The term behind each output, in ascending order.
    pub(crate) stored: Vec<usize>,
}

/// What a variant of a loop is specialised on.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// For each input, whether it has a validity.
    pub nulls: Vec<bool>,
    /// Whether some rows have been filtered out, and are still in the batch.
    pub masked: bool,
    /// Whether to assume that nothing overflows and that 64 bits hold every decimal. Such a variant
    /// checks the assumption against the batch's magnitudes, and refuses the batch if it fails.
    pub narrow: bool,
}

impl Shape {
    /// Whether a variant for this shape can run a batch of the shape `wanted`, given a validity and
    /// a mask of ones where the batch has none.
    pub fn covers(&self, wanted: &Shape) -> bool {
        self.masked >= wanted.masked
            && self.narrow <= wanted.narrow
            && self.nulls.iter().zip(&wanted.nulls).all(|(handles, has)| handles >= has)
    }
}

impl LoopSpec {
    /// The shape that covers every batch.
    pub fn general_shape(&self) -> Shape {
        Shape {
            nulls: self.inputs.iter().map(|input| input.nullable).collect(),
            masked: self.filtered,
            narrow: false,
        }
    }

    /// Whether it updates aggregates.
    pub fn accumulates(&self) -> bool {
        self.terms.iter().any(|term| matches!(term, Term::Accumulate { .. }))
    }

    /// Whether it calls the user's functions, which must see the rows that are evaluated and no
    /// other values.
    pub fn is_foreign(&self) -> bool {
        self.terms.iter().any(|term| matches!(term, Term::Call { call, .. } if call.is_foreign()))
    }

    /// The verified Loop IR of one variant.
    pub fn lower(&self, shape: &Shape) -> Result<Routine> {
        let mut cx = Lowering::new(shape.narrow);
        let mask =
            if shape.masked { cx.ir.load(Binding::Mask, Type::Bool) } else { cx.ir.bool(true) };
        let mut vals: Vec<Val> = Vec::with_capacity(self.terms.len());
        for term in &self.terms {
            cx.evaluated = mask;
            let val = match term {
                Term::Input(index) => cx.input(*index, self.inputs[*index], shape.nulls[*index]),
                Term::Literal(scalar, data_type) => cx.literal(scalar, *data_type),
                Term::Call { call, args, guard } => {
                    let Body::Inline(lower) = call.body() else {
                        return Err(Error::Internal(format!("{call} cannot run inside a loop")));
                    };
                    cx.evaluated = guard.map_or(mask, |guard| cx.ir.and(mask, vals[guard].value));
                    lower(&mut cx, call, &args.iter().map(|&arg| vals[arg]).collect::<Vec<_>>())
                }
                Term::Accumulate { accumulator, values, group, stride } => {
                    let values: Vec<Val> = values.iter().map(|&term| vals[term]).collect();
                    cx.accumulate(
                        accumulator,
                        &values,
                        group.map(|term| vals[term].value),
                        *stride,
                    );
                    values[0]
                }
            };
            if let Ok(output) = self.stored.binary_search(&vals.len()) {
                cx.output(output as u32, self.outputs[output], val);
            }
            vals.push(val);
        }
        let routine = cx.ir.finish();
        routine.verify()?;
        Ok(routine)
    }
}

impl Lowering {
    pub fn input(&mut self, index: usize, input: LoopInput, has_nulls: bool) -> Val {
        let index = index as u32;
        let mut load = |binding, ty| match input.constant {
            true => self.ir.load_once(binding, ty),
            false => self.ir.load(binding, ty),
        };
        let value = load(Binding::Values(index), input.data_type.storage());
        let valid =
            if has_nulls { load(Binding::Validity(index), Type::Bool) } else { self.ir.bool(true) };
        let mut val = self.val(value, valid, input.data_type);
        if val.range.bound > 1 {
            val.range.magnitude = self.ir.load_once(Binding::Magnitude(index), Type::F64);
        }
        val
    }

    fn output(&mut self, index: u32, data_type: DataType, val: Val) {
        let pointer = self.ir.pointer(Binding::Output(index), data_type.storage());
        let value = self.ir.convert(val.value, data_type.storage());
        self.ir.effect(Statement::Store(pointer, value));
        if self.ir.as_constant(val.valid) != Some(1) {
            let pointer = self.ir.pointer(Binding::OutputValidity(index), Type::Bool);
            self.ir.effect(Statement::Store(pointer, val.valid));
        }
    }
}
