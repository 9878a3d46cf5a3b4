//! Builds a routine from straight-line code.
//!
//! The builder shares equal operations, simplifies those on constants, drops unused ones, moves
//! what is the same for every row into the prologue, and gives validity a loop of its own.

use super::{
    Binary, Binding, Cell, FaultSite, Foreign, Helper, Loop, Op, Pointer, Routine, Statement, Type,
    Unary, Value,
};
use foldhash::HashMap;

#[derive(Default)]
pub(crate) struct Builder {
    routine: Routine,
    shared: HashMap<(Op, Type), Value>,
    /// For each value, whether it is the same for every row.
    invariant: Vec<bool>,
    /// Each effect of the loop, after how many values it comes.
    effects: Vec<(usize, Statement)>,
    assumptions: Vec<Value>,
    /// Made once, after the assumptions have held.
    writes: Vec<Statement>,
}

impl Builder {
    pub fn type_of(&self, value: Value) -> Type {
        self.routine.type_of(value)
    }

    pub fn as_constant(&self, value: Value) -> Option<i128> {
        match self.routine.op(value) {
            Op::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn has_failures(&self) -> bool {
        !self.routine.faults.is_empty()
    }

    fn push(&mut self, op: Op, ty: Type, invariant: bool) -> Value {
        self.routine.values.push((op, ty));
        self.invariant.push(invariant);
        Value(self.invariant.len() as u32 - 1)
    }

    fn pure(&mut self, op: Op, ty: Type) -> Value {
        if let Some(&known) = self.shared.get(&(op, ty)) {
            return known;
        }
        let invariant = !matches!(op, Op::Load(_))
            && op.operands().iter().all(|v| self.invariant[v.0 as usize]);
        let value = self.push(op, ty, invariant);
        self.shared.insert((op, ty), value);
        value
    }

    pub fn pointer(&mut self, binding: Binding, element: Type) -> Pointer {
        self.routine.pointers.push((binding, element));
        Pointer(self.routine.pointers.len() as u32 - 1)
    }

    /// An integer or boolean, wrapped into its type.
    pub fn int(&mut self, value: i128, ty: Type) -> Value {
        let unused = 128 - 8 * ty.bytes();
        self.pure(Op::Constant(value << unused >> unused), ty)
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.int(value.into(), Type::Bool)
    }

    pub fn float(&mut self, value: f64, ty: Type) -> Value {
        self.pure(Op::Constant(ty.float_bits(value)), ty)
    }

    pub fn rows(&mut self) -> Value {
        self.pure(Op::Rows, Type::I64)
    }

    pub fn load(&mut self, binding: Binding, ty: Type) -> Value {
        let pointer = self.pointer(binding, ty);
        self.pure(Op::Load(pointer), ty)
    }

    /// The one value behind a binding.
    pub fn load_once(&mut self, binding: Binding, ty: Type) -> Value {
        let pointer = self.pointer(binding, ty);
        self.read_once(Cell { pointer, index: None, stride: 0, offset: 0 }, ty)
    }

    /// What a cell holds before the loops.
    pub fn read_once(&mut self, cell: Cell, ty: Type) -> Value {
        self.push(Op::Read(cell), ty, true)
    }

    /// What a cell holds now.
    pub fn read(&mut self, cell: Cell, ty: Type) -> Value {
        self.push(Op::Read(cell), ty, false)
    }

    pub fn not(&mut self, a: Value) -> Value {
        match self.routine.op(a) {
            Op::Constant(bit) => self.bool(bit == 0),
            Op::Unary(Unary::Not, inner) => inner,
            _ => self.pure(Op::Unary(Unary::Not, a), Type::Bool),
        }
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.pure(Op::Unary(op, a), self.type_of(a))
    }

    pub fn reinterpret(&mut self, a: Value, to: Type) -> Value {
        self.pure(Op::Unary(Unary::Reinterpret, a), to)
    }

    pub fn convert(&mut self, a: Value, to: Type) -> Value {
        let from = self.type_of(a);
        let integers = !from.is_float() && !to.is_float();
        match self.routine.op(a) {
            _ if from == to => a,
            Op::Constant(value) if integers => self.int(value, to),
            Op::Unary(Unary::Convert, inner)
                if integers && self.type_of(inner) < from && !self.type_of(inner).is_float() =>
            {
                self.convert(inner, to)
            }
            _ => self.pure(Op::Unary(Unary::Convert, a), to),
        }
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        use Binary::*;
        let ty = self.type_of(a);
        let constants = (self.as_constant(a), self.as_constant(b));
        if ty.is_float() {
            return match (op, constants) {
                (Equal, (Some(x), Some(y))) => self.bool(ty.float_value(x) == ty.float_value(y)),
                _ => self.pure(Op::Binary(op, a, b), if op.compares() { Type::Bool } else { ty }),
            };
        }
        let ones = if ty == Type::Bool { 1 } else { -1 };
        match (op, constants) {
            (Multiply, (Some(x), Some(y))) => self.int(x.wrapping_mul(y), ty),
            (Equal, (Some(x), Some(y))) => self.bool(x == y),
            (Less, (Some(x), Some(y))) => self.bool(x < y),
            (Add | Multiply | And | Or | Xor, (Some(_), None)) => self.binary(op, b, a),
            (Add | Subtract | Or | Xor, (_, Some(0))) | (Multiply | Divide, (_, Some(1))) => a,
            (And | Multiply, (_, Some(0))) => b,
            (And, (_, Some(y))) if y == ones => a,
            (Or, (_, Some(y))) if y == ones => b,
            (And | Or, _) if a == b => a,
            _ => self.pure(Op::Binary(op, a, b), if op.compares() { Type::Bool } else { ty }),
        }
    }

    /// A binary operation whose right operand is an integer constant.
    pub fn with(&mut self, op: Binary, a: Value, b: i128) -> Value {
        let ty = self.type_of(a);
        let b = if ty.is_float() { self.float(b as f64, ty) } else { self.int(b, ty) };
        self.binary(op, a, b)
    }

    pub fn and(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::And, a, b)
    }

    pub fn or(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Or, a, b)
    }

    pub fn and_not(&mut self, a: Value, b: Value) -> Value {
        let b = self.not(b);
        self.and(a, b)
    }

    pub fn select(&mut self, test: Value, a: Value, b: Value) -> Value {
        match self.as_constant(test) {
            Some(0) => b,
            Some(_) => a,
            None if a == b => a,
            None => self.pure(Op::Select(test, a, b), self.type_of(a)),
        }
    }

    pub fn call(&mut self, helper: Helper, args: [Value; 4], result: Type) -> Value {
        self.pure(Op::Call(helper, args), result)
    }

    /// A part of a call that is neither shared nor moved out of the loop.
    pub fn foreign(&mut self, part: Foreign, ty: Type) -> Value {
        self.push(Op::Foreign(part), ty, false)
    }

    pub fn assume(&mut self, condition: Value) {
        self.assumptions.push(condition);
    }

    pub fn effect(&mut self, statement: Statement) {
        self.effects.push((self.invariant.len(), statement));
    }

    pub fn write_once(&mut self, cell: Cell, value: Value) {
        self.writes.push(Statement::Write(cell, value));
    }

    pub fn fail(&mut self, condition: Value, site: FaultSite) {
        if self.as_constant(condition) != Some(0) {
            self.routine.faults.push(site);
            self.effect(Statement::Fail(condition, self.routine.faults.len() as u32 - 1));
        }
    }

    /// Which values the statements need, directly or not.
    fn needed<'a>(&self, statements: impl Iterator<Item = &'a Statement>) -> Vec<bool> {
        let mut needed = vec![false; self.invariant.len()];
        statements.flat_map(Statement::values).for_each(|value| needed[value.0 as usize] = true);
        for (index, (op, _)) in self.routine.values.iter().enumerate().rev() {
            if needed[index] {
                op.operands().iter().for_each(|operand| needed[operand.0 as usize] = true);
            }
        }
        needed
    }

    fn schedule(&self, effects: &[(usize, Statement)]) -> Loop {
        let needed = self.needed(effects.iter().map(|(_, statement)| statement));
        let (mut body, mut done) = (Vec::new(), 0);
        for &(after, statement) in effects {
            let due = (done..after).filter(|&index| needed[index] && !self.invariant[index]);
            body.extend(due.map(|index| Statement::Let(Value(index as u32))));
            body.push(statement);
            done = after;
        }
        Loop { body }
    }

    /// Cuts a long list of reductions where it moves on to other columns, so that each loop keeps
    /// its totals and its addresses in registers.
    fn within_registers<'a>(
        &self,
        effects: &'a [(usize, Statement)],
    ) -> Vec<&'a [(usize, Statement)]> {
        const TOTALS: usize = 6;
        let only_reduce = effects.iter().all(|(_, own)| matches!(own, Statement::Reduce(..)));
        let is_own_column = |index: usize| matches!(self.routine.values[index].0, Op::Load(Pointer(at)) if self.routine.pointers[at as usize].0 != Binding::Mask);
        let (mut parts, mut start) = (Vec::new(), 0);
        for at in (TOTALS..effects.len()).filter(|_| only_reduce) {
            let [before, next] = [&effects[start..at], &effects[at..=at]]
                .map(|part| self.needed(part.iter().map(|(_, effect)| effect)));
            let shares =
                (0..before.len()).any(|own| before[own] && next[own] && is_own_column(own));
            if at - start >= TOTALS && !shares {
                parts.push(&effects[std::mem::replace(&mut start, at)..at]);
            }
        }
        parts.push(&effects[start..]);
        parts
    }

    pub fn finish(mut self) -> Routine {
        // Null decomposition: what is made of booleans alone runs 16 or more rows an instruction,
        // which it could not beside wider values.
        let mut only_booleans = Vec::new();
        for (op, ty) in &self.routine.values {
            only_booleans.push(
                *ty == Type::Bool && op.operands().iter().all(|v| only_booleans[v.0 as usize]),
            );
        }
        let (validity, rest): (Vec<_>, Vec<_>) = self.effects.iter().partition(
            |(_, effect)| matches!(effect, Statement::Store(_, value) if only_booleans[value.0 as usize]),
        );
        let loops = [&validity[..]].into_iter().chain(self.within_registers(&rest));
        let loops = loops.filter(|effects| !effects.is_empty());
        self.routine.loops = loops.map(|effects| self.schedule(effects)).collect();

        let assumptions = self.assumptions.iter().map(|&condition| Statement::Assume(condition));
        let once: Vec<Statement> = assumptions.chain(self.writes.iter().copied()).collect();
        let needed = self.needed(once.iter().chain(self.effects.iter().map(|(_, effect)| effect)));
        let hoisted = (0..needed.len()).filter(|&index| needed[index] && self.invariant[index]);
        self.routine.prologue =
            hoisted.map(|index| Statement::Let(Value(index as u32))).chain(once).collect();
        compact(self.routine, &needed)
    }
}

/// Renumbers what is needed, so that the caller prepares no input in vain and equal routines are
/// equal as data.
fn compact(routine: Routine, needed: &[bool]) -> Routine {
    let Routine { pointers: all_pointers, values, prologue, loops, faults } = routine;
    let numbers: Vec<u32> = needed
        .iter()
        .scan(0, |next, &kept| Some(std::mem::replace(next, *next + kept as u32)))
        .collect();
    let value = |old: Value| Value(numbers[old.0 as usize]);
    let (mut pointers, mut known) = (Vec::new(), HashMap::default());
    let mut pointer = |old: Pointer| {
        let wanted = all_pointers[old.0 as usize];
        *known.entry(wanted).or_insert_with(|| {
            pointers.push(wanted);
            Pointer(pointers.len() as u32 - 1)
        })
    };
    let kept = values.iter().zip(needed).filter(|(_, kept)| **kept);
    let values = kept
        .map(|((op, ty), _)| match op.map(value) {
            Op::Load(old) => (Op::Load(pointer(old)), *ty),
            Op::Read(cell) => (Op::Read(Cell { pointer: pointer(cell.pointer), ..cell }), *ty),
            Op::Foreign(Foreign::Call(function, old, made)) => {
                (Op::Foreign(Foreign::Call(function, pointer(old), made)), *ty)
            }
            other => (other, *ty),
        })
        .collect();
    let mut block = |statements: &[Statement]| -> Vec<Statement> {
        let renumber = |statement: &Statement| match statement.map(value) {
            Statement::Store(old, value) => Statement::Store(pointer(old), value),
            Statement::Write(cell, value) => {
                Statement::Write(Cell { pointer: pointer(cell.pointer), ..cell }, value)
            }
            Statement::Reduce(how, value, cell, total) => Statement::Reduce(
                how,
                value,
                Cell { pointer: pointer(cell.pointer), ..cell },
                total,
            ),
            other => other,
        };
        statements.iter().map(renumber).collect()
    };
    let prologue = block(&prologue);
    let loops = loops.iter().map(|each| Loop { body: block(&each.body) }).collect();
    Routine { pointers, values, prologue, loops, faults }
}
