//! The vector form of a loop, on 128 bits. A boolean is a lane of all ones or all zeros.

use crate::prefetch;
use crate::scalar::machine_type;
use crate::translate::{ACCESS, Reduction, Translator};
use cranelift_codegen::ir::{self as clif, Endianness, InstBuilder, MemFlagsData, types};
use cranelift_frontend::Variable;
use fusion_core::ir::{Binary, Loop, Op, Routine, Statement, Type, Unary, Value, VectorLoop};
use fusion_runtime::cpu::{self, Level};

const VECTOR_BYTES: usize = 16;

/// Whether the vector form is the faster. Without AVX-512, a multiplication of two 64-bit lanes is
/// eight instructions, and a loop of little else is better off with the scalar one.
pub(crate) fn pays(routine: &Routine, each: &Loop, form: &VectorLoop) -> bool {
    let is_product = |statement: &&Statement| match **statement {
        Statement::Let(value) => match routine.op(value) {
            Op::Binary(Binary::Multiply, _, factor) => {
                routine.type_of(value).is_integer()
                    && !matches!(routine.op(factor), Op::Constant(_))
            }
            _ => false,
        },
        _ => false,
    };
    form.lane != Type::I64
        || cpu::level() == Level::Avx512
        || 5 * each.body.iter().filter(is_product).count() <= each.body.len()
}

pub(crate) struct Vectors<'t, 'a> {
    t: &'t mut Translator<'a>,
    lane: Type,
    values: Vec<Option<clif::Value>>,
}

impl<'t, 'a> Vectors<'t, 'a> {
    /// Runs whole vectors from row 0. Unless a row failed, it then moves `row` past them and adds
    /// them to the reductions.
    pub fn run(
        t: &'t mut Translator<'a>,
        each: &Loop,
        form: &VectorLoop,
        row: Variable,
        reductions: &[Reduction],
    ) {
        let mut this = Vectors { values: vec![None; t.values.len()], lane: form.lane, t };
        for &value in &form.invariants {
            this.values[value.0 as usize] =
                Some(this.splat(this.t.get(value), this.t.routine.type_of(value)));
        }
        let mut start = |bits: i128, ty: Type| {
            let scalar = this.t.constant(bits, ty);
            let vector = this.splat(scalar, ty);
            this.t.variable(vector)
        };
        let partials: Vec<Variable> =
            reductions.iter().map(|each| start(each.how.identity(each.ty), each.ty)).collect();
        let failed = start(0, Type::Bool);

        let (lanes, Vectors { t, lane, mut values }) = (this.lanes(), this);
        let end = t.b.ins().band_imm_s(t.rows, -((lanes * form.unroll) as i64));
        t.count(row, end, lanes * form.unroll, |t, row| {
            let mut this = Vectors { t, lane, values: std::mem::take(&mut values) };
            (0..form.unroll).for_each(|copy| this.body(each, row, copy * lanes, &partials, failed));
        });

        let failed = t.b.use_var(failed);
        let (failed, zero) = (t.b.ins().vany_true(failed), t.b.ins().iconst(types::I64, 0));
        let resume = t.b.ins().select(failed, zero, end);
        t.b.def_var(row, resume);
        // After a failure the scalar loop returns before it uses these.
        for (&Reduction { how, ty, running, .. }, partial) in reductions.iter().zip(partials) {
            let (mut total, partial) = (t.b.use_var(running), t.b.use_var(partial));
            for index in 0..lanes {
                let part = t.b.ins().extractlane(partial, index as u8);
                let part = if ty.is_float() { part } else { t.convert(part, lane, ty) };
                total = t.binary(how, total, part, ty);
            }
            t.b.def_var(running, total);
        }
    }

    fn lanes(&self) -> usize {
        VECTOR_BYTES / self.lane.bytes()
    }

    /// The vector type that holds values of `ty`.
    fn vector_of(&self, ty: Type) -> clif::Type {
        full_vector(machine_type(if ty.is_float() { ty } else { self.lane }))
    }

    fn get(&self, value: Value) -> clif::Value {
        self.values[value.0 as usize].expect("the verifier has checked the order")
    }

    fn reinterpret(&mut self, vector: clif::Value, to: clif::Type) -> clif::Value {
        if self.t.b.func.dfg.value_type(vector) == to {
            return vector;
        }
        self.t.b.ins().bitcast(to, MemFlagsData::new().with_endianness(Endianness::Little), vector)
    }

    fn splat(&mut self, scalar: clif::Value, ty: Type) -> clif::Value {
        let mut lane = if ty.is_float() { scalar } else { self.t.convert(scalar, ty, self.lane) };
        if ty == Type::Bool {
            lane = self.t.b.ins().ineg(lane);
        }
        let vector = self.vector_of(ty);
        self.t.b.ins().splat(vector, lane)
    }

    /// Emits the body for the vector that starts `skipped` rows after `row`.
    fn body(
        &mut self,
        each: &Loop,
        row: clif::Value,
        skipped: usize,
        partials: &[Variable],
        failed: Variable,
    ) {
        let mut partials = partials.iter();
        for statement in &each.body {
            let (into, how, value) = match *statement {
                Statement::Let(value) => {
                    self.values[value.0 as usize] = Some(self.compute(value, row, skipped));
                    continue;
                }
                Statement::Store(pointer, value) => {
                    let (address, ty) =
                        (self.t.element(pointer, row), self.t.routine.type_of(value));
                    self.store(self.get(value), ty, address, (skipped * ty.bytes()) as i32);
                    continue;
                }
                Statement::Fail(fails, _) => (failed, Binary::Or, fails),
                Statement::Reduce(how, value, ..) => {
                    (*partials.next().expect("one for each statement"), how, value)
                }
                Statement::Assume(_) | Statement::Write(..) => {
                    unreachable!("such a loop has no vector form")
                }
            };
            let before = self.t.b.use_var(into);
            let after = self.t.binary(how, before, self.get(value), self.t.routine.type_of(value));
            self.t.b.def_var(into, after);
        }
    }

    fn compute(&mut self, value: Value, row: clif::Value, skipped: usize) -> clif::Value {
        let (routine, ty) = (self.t.routine, self.t.routine.type_of(value));
        match routine.op(value) {
            Op::Load(pointer) => {
                let address = self.t.element(pointer, row);
                if skipped == 0 && ty.bytes() >= 4 {
                    prefetch::emit(&mut self.t.b, address);
                }
                self.load(ty, address, (skipped * ty.bytes()) as i32)
            }
            Op::Unary(op, operand) => {
                let (a, from, vector) =
                    (self.get(operand), routine.type_of(operand), self.vector_of(ty));
                match op {
                    Unary::Not => self.t.b.ins().bnot(a),
                    Unary::Reinterpret => self.reinterpret(a, vector),
                    Unary::Convert if ty.is_float() => self.t.b.ins().fcvt_from_sint(vector, a),
                    Unary::Convert if from == Type::Bool => self.t.b.ins().ineg(a),
                    Unary::Convert if from < ty => a,
                    Unary::Convert => self.wrap(a, ty),
                    Unary::Negate | Unary::Abs => {
                        let result = self.t.change_sign(op, a, ty);
                        self.wrap(result, ty)
                    }
                }
            }
            Op::Binary(op, a, b) => {
                let shifted = match (op, routine.op(b)) {
                    (Binary::Multiply, Op::Constant(factor)) if ty.is_integer() => {
                        self.times(self.get(a), factor)
                    }
                    _ => None,
                };
                let result = shifted.unwrap_or_else(|| {
                    self.t.binary(op, self.get(a), self.get(b), routine.type_of(a))
                });
                if matches!(op, Binary::Add | Binary::Subtract | Binary::Multiply) {
                    self.wrap(result, ty)
                } else {
                    result
                }
            }
            Op::Select(test, a, b) => {
                let (test, a, b) = (
                    self.reinterpret(self.get(test), self.vector_of(ty)),
                    self.get(a),
                    self.get(b),
                );
                self.t.b.ins().bitselect(test, a, b)
            }
            Op::Constant(_) | Op::Rows | Op::Read(_) | Op::Call(..) | Op::Foreign(_) => {
                unreachable!("these are scalars")
            }
        }
    }

    /// Multiplies by a sum or difference of two powers of two. A vector multiplication of 64 bits
    /// is eight instructions without AVX-512, and slow with it.
    fn times(&mut self, a: clif::Value, factor: i128) -> Option<clif::Value> {
        let factor = u32::try_from(factor).ok().filter(|&own| own > 0 && self.lane == Type::I64)?;
        let (factor, low) = (u64::from(factor), 1 << factor.trailing_zeros());
        let (high, how) = match factor - low {
            0 => return Some(self.t.b.ins().ishl_imm_u(a, i64::from(factor.ilog2()))),
            rest if rest.is_power_of_two() => (rest, Binary::Add),
            _ => (Some(factor + low).filter(|own| own.is_power_of_two())?, Binary::Subtract),
        };
        let [high, low] =
            [high, low].map(|power| self.t.b.ins().ishl_imm_u(a, i64::from(power.ilog2())));
        Some(self.t.binary(how, high, low, Type::I64))
    }

    /// Sign-extends the low `ty` of each lane.
    fn wrap(&mut self, vector: clif::Value, ty: Type) -> clif::Value {
        let unused = 8 * (self.lane.bytes() - ty.bytes()) as i64;
        if unused == 0 {
            return vector;
        }
        let raised = self.t.b.ins().ishl_imm_u(vector, unused);
        self.t.b.ins().sshr_imm_u(raised, unused)
    }

    /// The integer type as large as a vector's worth of `ty` in memory, if that is less than all.
    fn packed(&self, ty: Type) -> Option<clif::Type> {
        clif::Type::int_with_byte_size((self.lanes() * ty.bytes()) as u16)
            .filter(|_| ty.bytes() < self.lane.bytes())
    }

    fn load(&mut self, ty: Type, address: clif::Value, offset: i32) -> clif::Value {
        let (wanted, stored) = (self.vector_of(ty), full_vector(machine_type(ty)));
        let mut vector = match self.packed(ty) {
            None => self.t.b.ins().load(wanted, ACCESS, address, offset),
            Some(packed) => {
                let bits = self.t.b.ins().load(packed, ACCESS, address, offset);
                let low = self.t.b.ins().scalar_to_vector(full_vector(packed), bits);
                self.reinterpret(low, stored)
            }
        };
        while self.t.b.func.dfg.value_type(vector) != wanted {
            vector = self.t.b.ins().swiden_low(vector);
        }
        if ty == Type::Bool { self.t.b.ins().ineg(vector) } else { vector }
    }

    fn store(&mut self, mut vector: clif::Value, ty: Type, address: clif::Value, offset: i32) {
        if ty == Type::Bool {
            vector = self.t.b.ins().ineg(vector);
        }
        if let Some(packed) = self.packed(ty) {
            let source = |byte: usize| {
                ((byte / ty.bytes() * self.lane.bytes() + byte % ty.bytes()) % VECTOR_BYTES) as u8
            };
            let picks = self.t.b.func.dfg.immediates.push((0..VECTOR_BYTES).map(source).collect());
            let bytes = self.reinterpret(vector, types::I8X16);
            let gathered = self.t.b.ins().shuffle(bytes, bytes, picks);
            let words = self.reinterpret(gathered, full_vector(packed));
            vector = self.t.b.ins().extractlane(words, 0);
        }
        self.t.b.ins().store(ACCESS, vector, address, offset);
    }
}

fn full_vector(lane: clif::Type) -> clif::Type {
    lane.by(VECTOR_BYTES as u32 / lane.bytes()).expect("a scalar type")
}
