//! Turns a routine's structure into Cranelift's blocks.
//!
//! ```text
//! prologue
//! for each loop:
//!     whole vectors, if it has a vector form, noting whether any row failed
//!     the remaining rows one by one, or all of them again if one did
//!     reductions into their cells
//! ```

use crate::vector::{Vectors, pays};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, AbiParam, Function, InstBuilder, MemFlagsData, types};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use fusion_core::ir::{
    Binary, Cell, DONE, Loop, Pointer, REFUSED, Routine, Statement, Type, Value,
};

/// Bindings are valid, so no access traps.
pub(crate) const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();

pub(crate) struct Translator<'a> {
    pub routine: &'a Routine,
    pub b: FunctionBuilder<'a>,
    pub rows: clif::Value,
    pointers: Vec<clif::Value>,
    /// The scalar of each value that is in scope.
    pub values: Vec<Option<clif::Value>>,
}

/// The running result of a [`Statement::Reduce`].
pub(crate) struct Reduction {
    pub how: Binary,
    pub ty: Type,
    pub running: Variable,
    cell: Cell,
    total: Type,
}

pub(crate) fn translate(routine: &Routine, function: &mut Function, target: TargetFrontendConfig) {
    function.signature.params = vec![AbiParam::new(types::I64); 2];
    function.signature.returns = vec![AbiParam::new(types::I64)];
    let mut context = FunctionBuilderContext::new();
    let mut b = FunctionBuilder::new(function, &mut context);
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    let (table, rows) = (b.block_params(entry)[0], b.block_params(entry)[1]);
    let pointers = (0..routine.pointers.len() as i32)
        .map(|index| b.ins().load(types::I64, ACCESS, table, index * 8))
        .collect();
    let mut translator =
        Translator { routine, b, rows, pointers, values: vec![None; routine.values.len()] };
    translator.block(&routine.prologue, None, &[]);
    routine.loops.iter().for_each(|each| translator.run(each));
    let mut b = translator.b;
    let done = b.ins().iconst(types::I64, DONE);
    b.ins().return_(&[done]);
    b.seal_all_blocks();
    b.finalize(target);
}

impl Translator<'_> {
    pub fn get(&self, value: Value) -> clif::Value {
        self.values[value.0 as usize].expect("the verifier has checked the order")
    }

    pub fn variable(&mut self, initial: clif::Value) -> Variable {
        let variable = self.b.declare_var(self.b.func.dfg.value_type(initial));
        self.b.def_var(variable, initial);
        variable
    }

    /// The address of a column's element.
    pub fn element(&mut self, pointer: Pointer, row: clif::Value) -> clif::Value {
        let width = self.routine.pointers[pointer.0 as usize].1.bytes();
        let offset = self.b.ins().ishl_imm_u(row, i64::from(width.ilog2()));
        self.b.ins().iadd(self.pointers[pointer.0 as usize], offset)
    }

    /// The address of a cell's record.
    pub fn record(&mut self, cell: Cell) -> clif::Value {
        let start = self.pointers[cell.pointer.0 as usize];
        let Some(index) = cell.index.map(|index| self.get(index)) else { return start };
        let index = self.b.ins().uextend(types::I64, index);
        let offset = self.b.ins().imul_imm_u(index, i64::from(cell.stride));
        self.b.ins().iadd(start, offset)
    }

    /// Emits `while row < end { body; row += step }`.
    pub fn count(
        &mut self,
        row: Variable,
        end: clif::Value,
        step: usize,
        body: impl FnOnce(&mut Self, clif::Value),
    ) {
        let (top, after) = (self.b.create_block(), self.b.create_block());
        let go_on = |b: &mut FunctionBuilder<'_>| {
            let current = b.use_var(row);
            let more = b.ins().icmp(IntCC::UnsignedLessThan, current, end);
            b.ins().brif(more, top, &[], after, &[]);
        };
        go_on(&mut self.b);
        self.b.switch_to_block(top);
        let current = self.b.use_var(row);
        body(self, current);
        let next = self.b.ins().iadd_imm_u(current, step as i64);
        self.b.def_var(row, next);
        go_on(&mut self.b);
        self.b.switch_to_block(after);
    }

    fn run(&mut self, each: &Loop) {
        let mut reductions = Vec::new();
        for statement in &each.body {
            if let Statement::Reduce(how, value, cell, total) = *statement {
                let ty = self.routine.type_of(value);
                let identity = self.constant(how.identity(ty), ty);
                reductions.push(Reduction {
                    how,
                    ty,
                    running: self.variable(identity),
                    cell,
                    total,
                });
            }
        }
        let zero = self.b.ins().iconst(types::I64, 0);
        let row = self.variable(zero);
        if let Some(form) =
            self.routine.vectorize(each).filter(|form| pays(self.routine, each, form))
        {
            Vectors::run(self, each, &form, row, &reductions);
        }
        self.count(row, self.rows, 1, |this, row| this.block(&each.body, Some(row), &reductions));
        for Reduction { how, ty, running, cell, total } in reductions {
            let (record, running) = (self.record(cell), self.b.use_var(running));
            let (old, running) =
                (self.load(total, record, cell.offset), self.convert(running, ty, total));
            let new = self.binary(how, old, running, total);
            self.b.ins().store(ACCESS, new, record, cell.offset as i32);
        }
    }

    fn block(
        &mut self,
        statements: &[Statement],
        row: Option<clif::Value>,
        reductions: &[Reduction],
    ) {
        let (mut reductions, row) = (reductions.iter(), row.unwrap_or(self.rows));
        for statement in statements {
            match *statement {
                Statement::Let(value) => {
                    self.values[value.0 as usize] = Some(self.compute(value, row))
                }
                Statement::Assume(holds) => {
                    let holds = self.get(holds);
                    let broken = self.b.ins().icmp_imm_u(IntCC::Equal, holds, 0);
                    self.return_if(broken, |b| b.ins().iconst(types::I64, REFUSED));
                }
                Statement::Fail(fails, site) => self
                    .return_if(self.get(fails), |b| b.ins().iadd_imm_u(row, i64::from(site) << 32)),
                Statement::Store(pointer, value) => {
                    let (address, value) = (self.element(pointer, row), self.get(value));
                    self.b.ins().store(ACCESS, value, address, 0);
                }
                Statement::Write(cell, value) => {
                    let (record, value) = (self.record(cell), self.get(value));
                    self.b.ins().store(ACCESS, value, record, cell.offset as i32);
                }
                Statement::Reduce(how, value, ..) => {
                    let Reduction { ty, running, .. } =
                        *reductions.next().expect("one for each statement");
                    let before = self.b.use_var(running);
                    let after = self.binary(how, before, self.get(value), ty);
                    self.b.def_var(running, after);
                }
            }
        }
    }

    fn return_if(
        &mut self,
        condition: clif::Value,
        status: impl FnOnce(&mut FunctionBuilder<'_>) -> clif::Value,
    ) {
        let (exit, next) = (self.b.create_block(), self.b.create_block());
        self.b.set_cold_block(exit);
        self.b.ins().brif(condition, exit, &[], next, &[]);
        self.b.switch_to_block(exit);
        let status = status(&mut self.b);
        self.b.ins().return_(&[status]);
        self.b.switch_to_block(next);
    }
}
