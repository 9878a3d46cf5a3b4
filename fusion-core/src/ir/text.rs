//! The text form of Loop IR.

use super::{Cell, Foreign, Op, Pointer, Routine, Statement, Value};
use crate::expr::List;
use std::fmt::{self, Display, Formatter};

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for Pointer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "p{}", self.0)
    }
}

impl Display for Cell {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.index {
            Some(index) => {
                write!(f, "[{} + {index} * {} + {}]", self.pointer, self.stride, self.offset)
            }
            None => write!(f, "[{} + {}]", self.pointer, self.offset),
        }
    }
}

fn lowercase(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

impl Routine {
    fn describe(&self, statement: &Statement) -> String {
        match *statement {
            Statement::Let(value) => {
                let ty = self.type_of(value);
                let op = match self.op(value) {
                    Op::Constant(bits) if ty.is_float() => format!("{:?}", ty.float_value(bits)),
                    Op::Constant(bits) => bits.to_string(),
                    Op::Rows => "rows".to_owned(),
                    Op::Load(pointer) => format!("{pointer}[row]"),
                    Op::Read(cell) => cell.to_string(),
                    Op::Unary(op, a) => format!("{} {a}", lowercase(op)),
                    Op::Binary(op, a, b) => format!("{} {a}, {b}", lowercase(op)),
                    Op::Select(test, a, b) => format!("select {test}, {a}, {b}"),
                    Op::Call(helper, args) => format!("call {helper:?}({})", List(&args)),
                    Op::Foreign(Foreign::Argument(made, value, valid)) => {
                        format!("argument {value} if {valid}, after {made}")
                    }
                    Op::Foreign(Foreign::Call(function, calls, made)) => {
                        format!("call function {function} with {calls}, after {made}")
                    }
                    Op::Foreign(Foreign::Result(call)) => format!("result of {call}"),
                };
                format!("{value}: {ty} = {op}")
            }
            Statement::Assume(value) => format!("assume {value}"),
            Statement::Store(pointer, value) => format!("{pointer}[row] = {value}"),
            Statement::Write(cell, value) => format!("{cell} = {value}"),
            Statement::Fail(value, site) => {
                format!(
                    "fail if {value}: {:?}",
                    self.faults.get(site as usize).map_or("", |s| &s.message)
                )
            }
            Statement::Reduce(how, value, cell, total) => {
                format!("reduce {} {value} into {cell}: {total}", lowercase(how))
            }
        }
    }
}

impl Display for Routine {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, (binding, element)) in self.pointers.iter().enumerate() {
            writeln!(f, "p{index}: *{element} = {}", lowercase(binding))?;
        }
        self.prologue
            .iter()
            .try_for_each(|statement| writeln!(f, "{}", self.describe(statement)))?;
        for each in &self.loops {
            writeln!(f, "for row in 0..rows {{")?;
            each.body
                .iter()
                .try_for_each(|statement| writeln!(f, "    {}", self.describe(statement)))?;
            writeln!(f, "}}")?;
        }
        Ok(())
    }
}
