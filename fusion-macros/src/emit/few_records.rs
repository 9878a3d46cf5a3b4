//! A second form for a loop that only adds integers to records, or keeps their extremes.
//!
//! Where rows share a few records, each update waits for the one before. A vector pass for each
//! record, with its totals in registers, is then several times faster:
//!
//! ```text
//! for record in 1..=last { for row { sum += if index[row] == record { x[row] } else { 0 } } }
//! ```
//!
//! Record 0 is left out, since it takes the rows that a filter has dropped and is never read.

use super::operations::{binary, constant, pointer, rust};
use super::{Emitter, Form};
use fusion_core::ir::{Binary, Cell, Loop, Op, Statement, Type, Unary, Value};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::collections::BTreeSet;

/// `cell = how(cell, value)`, where the cell may be wider than the value.
struct Update {
    how: Binary,
    value: Value,
    cell: Cell,
    total: Type,
}

impl Emitter<'_> {
    /// The loop in both forms, if it has the second. `by_row` is the first.
    pub(super) fn by_record(&self, each: &Loop, by_row: &TokenStream) -> Option<TokenStream> {
        let effects = each.body.iter().filter(|step| !matches!(step, Statement::Let(_)));
        let updates = effects.map(|step| self.update(step)).collect::<Option<Vec<_>>>()?;
        let index = updates.first()?.cell.index?;
        let Op::Load(indexes) = self.routine.op(index) else { return None };
        let lets = self.needed(each, updates.iter().map(|own| own.value).chain([index]).collect());
        let uses =
            updates.iter().map(|own| Statement::Reduce(own.how, own.value, own.cell, own.total));
        let pass = Loop { body: lets.iter().copied().chain(uses).collect() };
        self.routine
            .vectorize(&pass)
            .filter(|_| updates.iter().all(|own| own.cell.index == Some(index)))?;

        let (parameters, args) = self.signature(&pass.body);
        let (index, indexes) = (self.value(index), pointer(indexes));
        let lets = lets.iter().map(|step| self.statement(step, Form::Vector));
        let (mut starts, mut steps, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        for (at, &Update { how, value, cell, total }) in updates.iter().enumerate() {
            let of = self.routine.type_of(value);
            let (low, high) = (format_ident!("low{at}"), format_ident!("high{at}"));
            let (neutral, value) = (constant(how.identity(of), of), self.value(value));
            let combined = binary(how, of, &quote!(#low), &quote!(own));
            starts.push(quote!(let mut #low = #neutral;));
            steps.push(quote! {
                let own = select_unpredictable(#index == record, #value, #neutral);
                #low = #combined;
            });
            let mut result = quote!(#low);
            if total != of {
                starts.push(quote!(let mut #high = 0i64;));
                steps.push(quote!(#high = #high.wrapping_add(own >> 32);));
                result = quote!(wide_sum(#low, #high));
            }
            let (address, ty) = (self.address(cell, total), rust(total));
            let combined =
                binary(how, total, &quote!(#address.read_unaligned()), &quote!((#result as #ty)));
            ends.push(quote!(#address.write_unaligned(#combined);));
        }
        let records = pointer(updates[0].cell.pointer);
        Some(quote! {
            for_avx512! {
                fn pass(record: i32, #records: *mut u8, #parameters) {
                    #(#starts)*
                    for row in 0..rows {
                        unsafe { #(#lets)* #(#steps)* }
                    }
                    let #index = record;
                    unsafe { #(#ends)* }
                }
            }
            match few_records(input(#indexes, rows)) {
                #[cfg(target_arch = "x86_64")]
                Some(last) => (1..=last).for_each(|record| pass(record, #records, #args)),
                _ => { #by_row }
            }
        })
    }

    fn update(&self, step: &Statement) -> Option<Update> {
        let Statement::Write(cell, new) = *step else { return None };
        let total = self.routine.type_of(new);
        let Op::Binary(how @ (Binary::Add | Binary::Min | Binary::Max), old, mut value) =
            self.routine.op(new)
        else {
            return None;
        };
        if let (Binary::Add, Op::Unary(Unary::Convert, narrow)) = (how, self.routine.op(value))
            && (self.routine.type_of(narrow), total) == (Type::I64, Type::I128)
        {
            value = narrow;
        }
        (total.is_integer() && self.routine.op(old) == Op::Read(cell)).then_some(Update {
            how,
            value,
            cell,
            total,
        })
    }

    /// The statements of a loop that compute `values`.
    fn needed(&self, each: &Loop, mut values: BTreeSet<Value>) -> Vec<Statement> {
        let mut lets = Vec::new();
        for &step in each.body.iter().rev() {
            if let Statement::Let(value) = step
                && values.contains(&value)
            {
                values.extend(self.routine.op(value).operands());
                lets.insert(0, step);
            }
        }
        lets
    }
}
