//! Lowers the update of an accumulator.
//!
//! ```text
//! without groups                 with groups
//!   for row { sum += x[row] }      for row { records[group[row]].sum += x[row] }
//!   record.sum += sum
//! ```
//!
//! Filtered rows have a group of their own that is never read, so only global updates test the mask.

use super::{Lowering, NARROW, Range, Val};
use crate::functions::comparison::less;
use crate::ir::{Binary, Binding, Cell, Statement, Type, Unary, Value};
use crate::layout::{Accumulator, Combine};
use crate::{Fault, Nan};

impl Lowering {
    pub(super) fn accumulate(
        &mut self,
        accumulator: &Accumulator,
        values: &[Val],
        group: Option<Value>,
        stride: u32,
    ) {
        let (x, pointer) = (values[0], self.ir.pointer(Binding::Records, Type::I8));
        let cell = Cell { pointer, index: group, stride, offset: accumulator.offset };
        let counts = if group.is_some() { x.valid } else { self.ir.and(x.valid, self.evaluated) };
        if matches!(accumulator.combine, Combine::Min | Combine::Max) {
            return self.extreme(accumulator, cell, x.value, counts);
        }
        if accumulator.combine == Combine::Moments {
            return self.moments(cell, values, counts);
        }
        let ty = self.ir.type_of(x.value);
        let bitwise = match accumulator.combine {
            Combine::And => Some((Binary::And, -1)),
            Combine::Or => Some((Binary::Or, 0)),
            Combine::Xor => Some((Binary::Xor, 0)),
            _ => None,
        };
        if let Some((op, neutral)) = bitwise {
            let neutral = self.ir.int(neutral, ty);
            let bits = self.ir.select(counts, x.value, neutral);
            return self.update(cell, op, bits, ty);
        }
        let zero = if ty.is_float() { self.ir.float(0.0, ty) } else { self.ir.int(0, ty) };
        let addend = self.ir.select(counts, x.value, zero);
        if addend == zero {
            return;
        }
        let total = accumulator.data_type.storage();
        let needs_no_order = match accumulator.combine {
            Combine::Add => true,
            _ if total == Type::I128 => self.fits(x.range, NARROW),
            _ => group.is_none() && self.cannot_overflow(cell, x.range),
        };
        match group {
            _ if !needs_no_order => self.add_in_order(accumulator, cell, addend),
            Some(_) => self.update(cell, Binary::Add, addend, total),
            None => self.reduce_sum(cell, addend, x.range, total),
        }
    }

    fn update(&mut self, cell: Cell, op: Binary, value: Value, total: Type) {
        let (old, value) = (self.ir.read(cell, total), self.ir.convert(value, total));
        let new = self.ir.binary(op, old, value);
        self.ir.effect(Statement::Write(cell, new));
    }

    /// Bounds the sum of one batch.
    fn batch_range(&mut self, range: Range) -> Range {
        let rows = self.ir.rows();
        let rows = Range { bound: 1 << 31, magnitude: self.ir.convert(rows, Type::F64) };
        self.range_product(range, rows)
    }

    /// Whether adding this batch to an `i64` cell overflows in no order.
    fn cannot_overflow(&mut self, cell: Cell, range: Range) -> bool {
        let before = self.ir.read_once(cell, Type::I64);
        let before = self.ir.convert(before, Type::F64);
        let before = Range { bound: NARROW + 1, magnitude: self.ir.unary(Unary::Abs, before) };
        let batch = self.batch_range(range);
        let after = self.range_sum(before, batch);
        self.fits(after, NARROW)
    }

    fn reduce_sum(&mut self, cell: Cell, addend: Value, range: Range, total: Type) {
        if let (Some(each), Type::I64) = (self.ir.as_constant(addend), total) {
            let (before, rows) = (self.ir.read_once(cell, total), self.ir.rows());
            let added = self.ir.with(Binary::Multiply, rows, each);
            let after = self.ir.binary(Binary::Add, before, added);
            return self.ir.write_once(cell, after);
        }
        let batch = self.batch_range(range);
        let partial =
            if total == Type::I128 && self.fits(batch, NARROW) { Type::I64 } else { total };
        let addend = self.ir.convert(addend, partial);
        self.ir.effect(Statement::Reduce(Binary::Add, addend, cell, total));
    }

    fn add_in_order(&mut self, accumulator: &Accumulator, cell: Cell, addend: Value) {
        let total = accumulator.data_type.storage();
        let (old, addend) = (self.ir.read(cell, total), self.ir.convert(addend, total));
        let (new, wrapped) = self.overflowing(Binary::Add, old, addend);
        if accumulator.combine == Combine::AddChecked {
            let valid = self.ir.bool(true);
            self.fail(
                wrapped,
                valid,
                Fault::Overflow,
                format_args!("sum({})", accumulator.data_type),
            );
        } else {
            let lost = if total == Type::I64 {
                self.ir.convert(wrapped, Type::I64)
            } else if cell.index.is_some() {
                // Two 38-digit numbers that wrap land outside 38 digits too.
                let outside = self.outside(new, accumulator.data_type.range().unwrap_or_default());
                self.ir.convert(outside, Type::I64)
            } else {
                let (up, downwards) =
                    (self.ir.convert(wrapped, Type::I64), self.ir.with(Binary::Less, addend, 0));
                let down = self.ir.unary(Unary::Negate, up);
                self.ir.select(downwards, down, up)
            };
            self.update(
                Cell { offset: cell.offset + accumulator.size(), ..cell },
                Binary::Add,
                lost,
                Type::I64,
            );
        }
        self.ir.effect(Statement::Write(cell, new));
    }

    /// Welford's update, or Chan's merge. Each operation is in Spark's order, for the same bits.
    fn moments(&mut self, first: Cell, values: &[Val], counts: Value) {
        use Binary::{Add, Divide, Equal, Multiply, Subtract};
        let cells = [0, 8, 16].map(|offset| Cell { offset: first.offset + offset, ..first });
        let old @ [count, mean, squares] = cells.map(|cell| self.ir.read(cell, Type::F64));
        let ir = &mut self.ir;
        let (total, shift, squares, added) = if let [more, their_mean, their_squares] = values {
            let total = ir.binary(Add, count, more.value);
            let distance = ir.binary(Subtract, their_mean.value, mean);
            let (empty, step) = (ir.with(Equal, total, 0), ir.binary(Divide, distance, total));
            let step = ir.select(empty, total, step);
            let added = [step, count, more.value]
                .into_iter()
                .fold(distance, |product, factor| ir.binary(Multiply, product, factor));
            let squares = ir.binary(Add, squares, their_squares.value);
            (total, ir.binary(Multiply, step, more.value), squares, added)
        } else {
            let (total, distance) =
                (ir.with(Add, count, 1), ir.binary(Subtract, values[0].value, mean));
            let step = ir.binary(Divide, distance, total);
            let left = ir.binary(Subtract, distance, step);
            (total, step, squares, ir.binary(Multiply, distance, left))
        };
        let new = [total, ir.binary(Add, mean, shift), ir.binary(Add, squares, added)];
        for ((cell, old), new) in cells.into_iter().zip(old).zip(new) {
            let kept = ir.select(counts, new, old);
            ir.effect(Statement::Write(cell, kept));
        }
    }

    fn extreme(&mut self, accumulator: &Accumulator, cell: Cell, value: Value, counts: Value) {
        let (least, total) = (accumulator.combine == Combine::Min, accumulator.data_type.storage());
        if total.is_float() {
            // In row order, because the first of 0.0 and -0.0 wins.
            let old = self.ir.read(cell, total);
            let (a, b) = if least { (value, old) } else { (old, value) };
            let better = less(self, a, b, Nan::Greatest);
            let better = self.ir.and(better, counts);
            let new = self.ir.select(better, value, old);
            return self.ir.effect(Statement::Write(cell, new));
        }
        let (op, total) = (if least { Binary::Min } else { Binary::Max }, total.max(Type::I8));
        let (value, neutral) =
            (self.ir.convert(value, total), accumulator.initial().bits(accumulator.data_type));
        let neutral = self.ir.int(neutral, total);
        let value = self.ir.select(counts, value, neutral);
        match cell.index {
            Some(_) => self.update(cell, op, value, total),
            None => self.ir.effect(Statement::Reduce(op, value, cell, total)),
        }
    }
}
