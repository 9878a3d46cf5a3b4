//! Operations on one row. A boolean is an `i8`, 0 or 1.

use crate::translate::{ACCESS, Translator};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{
    self as clif, AbiParam, InstBuilder, MemFlagsData, Signature, StackSlotData, StackSlotKind,
    types,
};
use fusion_core::ir::{Binary, Helper, Op, Type, Unary, Value};

pub(crate) fn machine_type(ty: Type) -> clif::Type {
    match ty {
        Type::Bool | Type::I8 => types::I8,
        Type::I16 => types::I16,
        Type::I32 => types::I32,
        Type::I64 => types::I64,
        Type::I128 => types::I128,
        Type::F32 => types::F32,
        Type::F64 => types::F64,
    }
}

/// Replaces the first of `args` with the helper's result.
extern "C" fn call_helper(helper: Helper, args: &mut [i128; 4]) {
    args[0] = helper.call(*args);
}

impl Translator<'_> {
    pub fn compute(&mut self, value: Value, row: clif::Value) -> clif::Value {
        let (routine, ty) = (self.routine, self.routine.type_of(value));
        match routine.op(value) {
            Op::Constant(bits) => self.constant(bits, ty),
            Op::Rows => self.rows,
            Op::Load(pointer) => {
                let address = self.element(pointer, row);
                self.load(ty, address, 0)
            }
            Op::Read(cell) => {
                let record = self.record(cell);
                self.load(ty, record, cell.offset)
            }
            Op::Unary(Unary::Convert, a) => self.convert(self.get(a), routine.type_of(a), ty),
            Op::Unary(Unary::Reinterpret, a) => {
                let a = self.get(a);
                self.b.ins().bitcast(machine_type(ty), MemFlagsData::new(), a)
            }
            Op::Unary(Unary::Not, a) => {
                let a = self.get(a);
                self.b.ins().icmp_imm_u(IntCC::Equal, a, 0)
            }
            Op::Unary(op, a) => self.change_sign(op, self.get(a), ty),
            Op::Binary(op @ (Binary::Divide | Binary::Remainder), a, b) if ty.is_integer() => {
                let cannot_trap = matches!(routine.op(b), Op::Constant(1..));
                self.divide(op, self.get(a), self.get(b), ty, cannot_trap)
            }
            Op::Binary(op, a, b) => self.binary(op, self.get(a), self.get(b), routine.type_of(a)),
            Op::Select(test, a, b) => {
                let [test, a, b] = [test, a, b].map(|operand| self.get(operand));
                self.select(test, a, b, ty)
            }
            Op::Call(helper, args) => self.call(helper, args, ty),
            Op::Foreign(_) => unreachable!("only the macro calls the user's functions"),
        }
    }

    pub fn constant(&mut self, bits: i128, ty: Type) -> clif::Value {
        match ty {
            Type::F32 => self.b.ins().f32const(Ieee32::with_bits(bits as u32)),
            Type::F64 => self.b.ins().f64const(Ieee64::with_bits(bits as u64)),
            Type::I128 => {
                let [low, high] =
                    [bits, bits >> 64].map(|half| self.b.ins().iconst(types::I64, half as i64));
                self.b.ins().iconcat(low, high)
            }
            // Cranelift wants the unused bits clear.
            _ => self
                .b
                .ins()
                .iconst(machine_type(ty), (bits as u64 & u64::MAX >> (64 - 8 * ty.bytes())) as i64),
        }
    }

    pub fn load(&mut self, ty: Type, address: clif::Value, offset: u32) -> clif::Value {
        self.b.ins().load(machine_type(ty), ACCESS, address, offset as i32)
    }

    pub fn convert(&mut self, a: clif::Value, from: Type, to: Type) -> clif::Value {
        let (target, widens) = (machine_type(to), to.bytes() > from.bytes());
        match (from.is_float(), to.is_float()) {
            _ if machine_type(from) == target => a,
            (true, true) if widens => self.b.ins().fpromote(target, a),
            (true, true) => self.b.ins().fdemote(target, a),
            (true, false) if to >= Type::I32 => self.b.ins().fcvt_to_sint_sat(target, a),
            (true, false) => {
                let wide = self.convert(a, from, Type::I32);
                let [least, greatest] =
                    [to.least(), to.greatest()].map(|limit| self.constant(limit, Type::I32));
                let above = self.b.ins().smax(wide, least);
                let clamped = self.b.ins().smin(above, greatest);
                self.b.ins().ireduce(target, clamped)
            }
            (false, true) => self.b.ins().fcvt_from_sint(target, a),
            (false, false) if from == Type::Bool => self.b.ins().uextend(target, a),
            (false, false) if widens => self.b.ins().sextend(target, a),
            (false, false) => self.b.ins().ireduce(target, a),
        }
    }

    /// Negates or takes the absolute value, of a scalar or a vector.
    pub fn change_sign(&mut self, op: Unary, a: clif::Value, ty: Type) -> clif::Value {
        match (op == Unary::Abs, ty.is_float()) {
            (true, true) => self.b.ins().fabs(a),
            (true, false) => self.b.ins().iabs(a),
            (false, true) => self.b.ins().fneg(a),
            (false, false) => self.b.ins().ineg(a),
        }
    }

    /// An i128 is selected by halves. Cranelift would turn some whole selects into a minimum or
    /// maximum, which it cannot compile at that width.
    fn select(
        &mut self,
        test: clif::Value,
        a: clif::Value,
        b: clif::Value,
        ty: Type,
    ) -> clif::Value {
        if ty != Type::I128 {
            return self.b.ins().select(test, a, b);
        }
        let (a, b) = (self.b.ins().isplit(a), self.b.ins().isplit(b));
        let [low, high] = [(a.0, b.0), (a.1, b.1)].map(|(a, b)| self.b.ins().select(test, a, b));
        self.b.ins().iconcat(low, high)
    }

    /// Any operation but an integer division, on scalars or vectors of `ty`.
    pub fn binary(&mut self, op: Binary, a: clif::Value, b: clif::Value, ty: Type) -> clif::Value {
        if ty == Type::I128 && matches!(op, Binary::Min | Binary::Max) {
            let (low, high) = if op == Binary::Min { (a, b) } else { (b, a) };
            let takes_a = self.b.ins().icmp(IntCC::SignedLessThan, low, high);
            return self.select(takes_a, a, b, ty);
        }
        let ins = self.b.ins();
        match (op, ty.is_float()) {
            (Binary::Add, true) => ins.fadd(a, b),
            (Binary::Add, false) => ins.iadd(a, b),
            (Binary::Subtract, true) => ins.fsub(a, b),
            (Binary::Subtract, false) => ins.isub(a, b),
            (Binary::Multiply, true) => ins.fmul(a, b),
            (Binary::Multiply, false) => ins.imul(a, b),
            (Binary::Divide | Binary::Remainder, _) => ins.fdiv(a, b),
            (Binary::And, _) => ins.band(a, b),
            (Binary::Or, _) => ins.bor(a, b),
            (Binary::Xor, _) => ins.bxor(a, b),
            (Binary::Min, _) => ins.smin(a, b),
            (Binary::Max, _) => ins.smax(a, b),
            (Binary::Equal, true) => ins.fcmp(FloatCC::Equal, a, b),
            (Binary::Equal, false) => ins.icmp(IntCC::Equal, a, b),
            (Binary::Less, true) => ins.fcmp(FloatCC::LessThan, a, b),
            (Binary::Less, false) => ins.icmp(IntCC::SignedLessThan, a, b),
            (Binary::LessOrEqual, true) => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            (Binary::LessOrEqual, false) => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
        }
    }

    /// The machine traps on a divisor of 0, and of -1 under the least dividend. Both divide by 1.
    fn divide(
        &mut self,
        op: Binary,
        a: clif::Value,
        b: clif::Value,
        ty: Type,
        cannot_trap: bool,
    ) -> clif::Value {
        let (mut dividend, mut divisor) = (a, b);
        if !cannot_trap {
            let [zero, one, minus_one] = [0, 1, -1].map(|value| self.constant(value, ty));
            let [by_zero, by_minus_one] =
                [zero, minus_one].map(|value| self.b.ins().icmp(IntCC::Equal, b, value));
            let (either, negated) = (self.b.ins().bor(by_zero, by_minus_one), self.b.ins().ineg(a));
            (dividend, divisor) = (
                self.b.ins().select(by_minus_one, negated, a),
                self.b.ins().select(either, one, b),
            );
        }
        if op == Binary::Divide {
            self.b.ins().sdiv(dividend, divisor)
        } else {
            self.b.ins().srem(dividend, divisor)
        }
    }

    fn call(&mut self, helper: Helper, args: [Value; 4], result: Type) -> clif::Value {
        let slot =
            self.b.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 64, 4));
        let address = self.b.ins().stack_addr(types::I64, slot, 0);
        for (position, arg) in args.into_iter().enumerate() {
            let (ty, value) = (self.routine.type_of(arg), self.get(arg));
            let wide = if ty.is_float() {
                let bits =
                    self.b.ins().bitcast(machine_type(ty).as_int(), MemFlagsData::new(), value);
                self.b.ins().uextend(types::I128, bits)
            } else {
                self.convert(value, ty, Type::I128)
            };
            self.b.ins().store(ACCESS, wide, address, 16 * position as i32);
        }
        let params = vec![AbiParam::new(types::I64); 2];
        let signature = self.b.import_signature(Signature {
            params,
            returns: Vec::new(),
            call_conv: self.b.func.signature.call_conv,
        });
        // Through a pointer, because the code may lie too far away for a relative call.
        let [callee, helper] = [call_helper as *const () as i64, helper as i64]
            .map(|word| self.b.ins().iconst(types::I64, word));
        self.b.ins().call_indirect(signature, callee, &[helper, address]);
        self.load(result, address, 0)
    }
}
