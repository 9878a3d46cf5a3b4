//! Checks the invariants that emitters rely on:
//!
//! - A value is computed before it is used, in the prologue or in the same loop, and once there.
//! - Operands and results have the types that their operation takes.
//! - Columns are touched only in loops, in their own type, and only outputs are stored.
//! - Only records are written, and an access lies within one record.
//! - Assumptions stand in the prologue, before its first write.
//! - Only the last loop fails, at a site that exists, or calls the user's functions.

use super::{Binary, Binding, Cell, Foreign, Op, Pointer, Routine, Statement, Type, Unary, Value};
use crate::{Error, Result};

/// Where a statement stands.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Prologue { written: bool },
    Loop { last: bool },
}

impl Routine {
    /// Checks the routine. An error is a bug in the lowering.
    pub fn verify(&self) -> Result<()> {
        let mut in_prologue = vec![false; self.values.len()];
        self.verify_block(&self.prologue, Place::Prologue { written: false }, &mut in_prologue)?;
        self.loops.iter().enumerate().try_for_each(|(index, each)| {
            let place = Place::Loop { last: index + 1 == self.loops.len() };
            self.verify_block(&each.body, place, &mut in_prologue.clone())
        })
    }

    fn verify_block(
        &self,
        block: &[Statement],
        mut place: Place,
        defined: &mut [bool],
    ) -> Result<()> {
        for statement in block {
            let is_defined = |value: &Value| defined.get(value.0 as usize) == Some(&true);
            let in_scope = match *statement {
                Statement::Let(value) => {
                    defined.get(value.0 as usize) == Some(&false)
                        && self.op(value).operands().iter().all(is_defined)
                }
                _ => statement.values().iter().all(is_defined),
            };
            if !in_scope || !self.is_sound(statement, place) {
                let rule =
                    if in_scope { "breaks a rule of types or places" } else { "is out of order" };
                return Err(Error::Internal(format!("Loop IR: {statement:?} {rule}")));
            }
            match (statement, &mut place) {
                (Statement::Let(value), _) => defined[value.0 as usize] = true,
                (Statement::Write(..), Place::Prologue { written }) => *written = true,
                _ => {}
            }
        }
        Ok(())
    }

    fn binding(&self, pointer: Pointer) -> Option<(Binding, Type)> {
        self.pointers.get(pointer.0 as usize).copied()
    }

    fn is_record(&self, cell: Cell, ty: Type) -> bool {
        matches!(self.binding(cell.pointer), Some((Binding::Records, _)))
            && cell.offset as usize + ty.bytes() <= cell.stride as usize
            && cell.index.is_none_or(|index| self.type_of(index) == Type::I32)
    }

    fn is_sound(&self, statement: &Statement, place: Place) -> bool {
        let in_loop = matches!(place, Place::Loop { .. });
        match *statement {
            Statement::Let(value) if let Op::Foreign(part) = self.op(value) => {
                place == Place::Loop { last: true } && self.is_call(part, self.type_of(value))
            }
            Statement::Let(value) => {
                self.is_well_typed(self.op(value), self.type_of(value), in_loop)
            }
            Statement::Assume(value) => {
                place == Place::Prologue { written: false } && self.type_of(value) == Type::Bool
            }
            Statement::Store(pointer, value) => {
                in_loop
                    && matches!(self.binding(pointer), Some((Binding::Output(_) | Binding::OutputValidity(_), ty)) if ty == self.type_of(value))
            }
            Statement::Write(cell, value) => self.is_record(cell, self.type_of(value)),
            Statement::Fail(value, site) => {
                place == Place::Loop { last: true }
                    && self.type_of(value) == Type::Bool
                    && (site as usize) < self.faults.len()
            }
            Statement::Reduce(how, value, cell, total) => {
                let ty = self.type_of(value);
                let combines = match how {
                    Binary::Add | Binary::Min | Binary::Max if ty.is_integer() => {
                        total.is_integer() && total >= ty
                    }
                    Binary::Add => ty.is_float() && total == ty,
                    _ => false,
                };
                in_loop && combines && cell.index.is_none() && self.is_record(cell, total)
            }
        }
    }

    fn is_call(&self, part: Foreign, ty: Type) -> bool {
        let is_bool = |value| self.type_of(value) == Type::Bool;
        match part {
            Foreign::Argument(made, _, valid) => {
                ty == Type::Bool && is_bool(made) && is_bool(valid)
            }
            Foreign::Call(_, calls, made) => {
                let calls = self.binding(calls);
                ty == Type::I8 && is_bool(made) && matches!(calls, Some((Binding::Calls, _)))
            }
            Foreign::Result(call) => matches!(self.op(call), Op::Foreign(Foreign::Call(..))),
        }
    }

    fn is_well_typed(&self, op: Op, ty: Type, in_loop: bool) -> bool {
        let element = |pointer| {
            self.binding(pointer).filter(|(_, element)| *element == ty).map(|(binding, _)| binding)
        };
        match op {
            Op::Constant(bits) if ty.is_integer() => (ty.least()..=ty.greatest()).contains(&bits),
            Op::Constant(bits) => bits >> if ty == Type::Bool { 1 } else { 8 * ty.bytes() } == 0,
            Op::Rows => ty == Type::I64,
            Op::Load(pointer) => {
                in_loop
                    && matches!(
                        element(pointer),
                        Some(Binding::Values(_) | Binding::Validity(_) | Binding::Mask)
                    )
            }
            Op::Read(cell) => {
                let whole = cell.index.is_none() && cell.offset == 0;
                let input = matches!(
                    element(cell.pointer),
                    Some(Binding::Values(_) | Binding::Validity(_) | Binding::Magnitude(_))
                );
                whole && input || self.is_record(cell, ty)
            }
            Op::Unary(Unary::Not, a) => ty == Type::Bool && self.type_of(a) == ty,
            Op::Unary(Unary::Negate | Unary::Abs, a) => ty != Type::Bool && self.type_of(a) == ty,
            Op::Unary(Unary::Reinterpret, a) => {
                matches!((self.type_of(a), ty), (Type::I64, Type::F64) | (Type::F64, Type::I64))
            }
            Op::Unary(Unary::Convert, a) => {
                let pair = [self.type_of(a), ty];
                let no_float_form = pair.contains(&Type::Bool) || pair.contains(&Type::I128);
                ty != Type::Bool
                    && pair[0] != ty
                    && !(no_float_form && pair.iter().any(|t| t.is_float()))
            }
            Op::Binary(op, a, b) => {
                let operand = self.type_of(a);
                let takes = match op {
                    Binary::And | Binary::Or | Binary::Xor => !operand.is_float(),
                    Binary::Min | Binary::Max => operand.is_integer(),
                    Binary::Divide => !matches!(operand, Type::Bool | Type::I128),
                    Binary::Remainder => operand.is_integer() && operand != Type::I128,
                    _ => operand != Type::Bool,
                };
                takes
                    && self.type_of(b) == operand
                    && ty == if op.compares() { Type::Bool } else { operand }
            }
            Op::Select(test, a, b) => {
                self.type_of(test) == Type::Bool && self.type_of(a) == ty && self.type_of(b) == ty
            }
            Op::Call(_, args) => {
                ty != Type::Bool && args.iter().all(|&arg| self.type_of(arg) != Type::Bool)
            }
            Op::Foreign(_) => false,
        }
    }
}
