//! Loop IR as Rust. Nothing here knows SQL.
//!
//! Each loop is a function that takes its columns as slices, which tells LLVM that they do not
//! overlap. A loop with a vector form becomes:
//!
//! ```text
//! let (failed, sum) = loop0(rows, columns..);       // no exit, compiled for each CPU level
//! if failed { return replay0(rows, columns..) }     // finds the row
//! cell += sum;
//! ```
//!
//! A loop that calls the user's functions has no replay, which would call them twice. It keeps its
//! exits, and LLVM drops those that cannot be taken.
//!
//! The names that the code uses come from `fusion::pipeline::support`.

mod few_records;
mod operations;

use fusion_core::ir::{Binary, Binding, Cell, Loop, Op, Pointer, Routine, Statement, Type};
use fusion_core::ir::{Foreign, Value};
use operations::{binary, constant, pointer, returned, stored};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use std::collections::{BTreeMap, BTreeSet};

pub use operations::rust;

/// A function that is an [`Entry`](fusion_core::ir::Entry). `vectors` is whether its loops see
/// enough rows to be worth compiling for each CPU level.
pub fn routine(name: &Ident, routine: &Routine, vectors: bool) -> TokenStream {
    let emitter = Emitter { routine };
    let pointers = (0..routine.pointers.len()).map(|position| {
        let name = pointer(Pointer(position as u32));
        quote!(let #name = *pointers.add(#position);)
    });
    let prologue = routine.prologue.iter().map(|step| emitter.statement(step, Form::Scalar));
    let loops =
        routine.loops.iter().map(|each| match vectors && routine.vectorize(each).is_some() {
            true => emitter.vector_loop(each),
            false => {
                let by_row = emitter.scalar_loop(each);
                emitter.by_record(each, &by_row).unwrap_or(by_row)
            }
        });
    quote! {
        unsafe extern "C" fn #name(pointers: *const *mut u8, rows: usize) -> i64 {
            unsafe {
                #(#pointers)*
                #(#prologue)*
                #({ #loops })*
            }
            DONE
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// Returns at the first failure.
    Scalar,
    /// Notes failures, and spreads each float sum over the lanes of a block of rows.
    Vector,
    /// Returns at the first failure, and spreads float sums.
    Calling,
}

/// A [`Statement::Reduce`].
struct Reduction {
    how: Binary,
    of: Type,
    cell: Cell,
    total: Type,
}

impl Reduction {
    fn variable(cell: Cell) -> Ident {
        format_ident!("reduced{}_{}", cell.pointer.0, cell.offset)
    }
}

struct Emitter<'a> {
    routine: &'a Routine,
}

impl Emitter<'_> {
    fn scalar_loop(&self, each: &Loop) -> TokenStream {
        let (parameters, args) = self.signature(&each.body);
        let reductions = self.reductions(each);
        let (names, types, initial) = accumulators(&reductions);
        let body = each.body.iter().map(|step| self.statement(step, Form::Scalar));
        let totals = reductions.iter().map(|reduction| self.total(reduction));
        quote! {
            #[inline(never)]
            fn run(#parameters) -> Result<(#(#types,)*), i64> {
                #(let mut #names = #initial;)*
                for row in 0..rows {
                    unsafe { #(#body)* }
                }
                Ok((#(#names,)*))
            }
            let (#(#names,)*) = match run(#args) {
                Ok(reduced) => reduced,
                Err(failure) => return failure,
            };
            #(#totals)*
        }
    }

    fn vector_loop(&self, each: &Loop) -> TokenStream {
        let (parameters, args) = self.signature(&each.body);
        let reductions = self.reductions(each);
        let (names, types, mut initial) = accumulators(&reductions);
        let mut results: Vec<TokenStream> = names.iter().map(Ident::to_token_stream).collect();
        let is_call = |step: &Statement| matches!(*step, Statement::Let(value) if matches!(self.routine.op(value), Op::Foreign(_)));
        let form = if each.body.iter().any(is_call) { Form::Calling } else { Form::Vector };
        let body = each.body.iter().map(|step| self.statement(step, form));
        let mut rows = quote!(for row in 0..rows { unsafe { #(#body)* } });
        // LLVM may not reorder a float sum, but it does vectorise adding one array to another.
        if reductions.iter().any(|reduction| reduction.of.is_float()) {
            for (at, _) in reductions.iter().enumerate().filter(|(_, each)| each.of.is_float()) {
                let (zero, name) = (&initial[at], &names[at]);
                (initial[at], results[at]) =
                    (quote!([#zero; LANES]), quote!(add_lanes(&mut #name)));
            }
            let body = each.body.iter().map(|step| self.statement(step, form));
            rows = quote! {
                for block in 0..rows.div_ceil(LANES) {
                    for lane in 0..LANES.min(rows - block * LANES) {
                        let row = block * LANES + lane;
                        unsafe { #(#body)* }
                    }
                }
            };
        }
        let totals = reductions.iter().map(|reduction| self.total(reduction));
        if form == Form::Calling {
            return quote! {
                simd! {
                    #[inline(never)]
                    fn run(#parameters) -> Result<(#(#types,)*), i64> {
                        #(let mut #names = #initial;)*
                        #rows
                        Ok((#(#results,)*))
                    }
                }
                let (#(#names,)*) = match run(#args) {
                    Ok(reduced) => reduced,
                    Err(failure) => return failure,
                };
                #(#totals)*
            };
        }
        let replay = self.replay(each);
        quote! {
            simd! {
                #[inline(never)]
                fn run(#parameters) -> (bool, #(#types,)*) {
                    let mut failed = false;
                    #(let mut #names = #initial;)*
                    #rows
                    (failed, #(#results,)*)
                }
            }
            let (failed, #(#names,)*) = run(#args);
            #replay
            #(#totals)*
        }
    }

    /// Finds the first failure of a vector loop, which has stored every row already.
    fn replay(&self, each: &Loop) -> Option<TokenStream> {
        let (mut body, mut needed) = (Vec::new(), BTreeSet::new());
        for step in each.body.iter().rev() {
            match *step {
                Statement::Fail(value, _) => needed.extend([value]),
                Statement::Let(value) if needed.contains(&value) => {
                    needed.extend(self.routine.op(value).operands());
                }
                _ => continue,
            }
            body.push(*step);
        }
        body.reverse();
        let search = (!body.is_empty()).then(|| self.scalar_loop(&Loop { body }))?;
        Some(quote!(if failed { #search }))
    }

    /// The parameters of a loop's function, and the arguments for them.
    fn signature(&self, body: &[Statement]) -> (TokenStream, TokenStream) {
        let (mut own, mut invariants, mut pointers) =
            (BTreeSet::new(), BTreeSet::new(), BTreeMap::new());
        for step in body {
            let mut used = step.values();
            let touched = match *step {
                Statement::Let(value) => {
                    own.insert(value);
                    used = self.routine.op(value).operands();
                    match self.routine.op(value) {
                        Op::Load(column) => Some((column, true)),
                        Op::Read(cell) => Some((cell.pointer, false)),
                        Op::Foreign(Foreign::Call(_, calls, _)) => Some((calls, false)),
                        _ => None,
                    }
                }
                Statement::Store(column, _) => Some((column, true)),
                Statement::Write(cell, _) => Some((cell.pointer, false)),
                _ => None,
            };
            pointers.extend(touched.map(|(pointer, is_column)| (pointer.0, is_column)));
            let is_constant = |value: &Value| matches!(self.routine.op(*value), Op::Constant(_));
            invariants.extend(used.into_iter().filter(|v| !own.contains(v) && !is_constant(v)));
        }
        let pointers = pointers.into_iter().map(|(position, is_column)| {
            let (name, (binding, of)) =
                (pointer(Pointer(position)), self.routine.pointers[position as usize]);
            let of = stored(of);
            match binding {
                _ if !is_column => (quote!(#name: *mut u8), quote!(#name)),
                Binding::Output(_) | Binding::OutputValidity(_) => {
                    (quote!(#name: &mut [MaybeUninit<#of>]), quote!(output(#name, rows)))
                }
                _ => (quote!(#name: &[#of]), quote!(input(#name, rows))),
            }
        });
        let invariants = invariants.into_iter().map(|value| {
            let (name, of) = (self.value(value), rust(self.routine.type_of(value)));
            (quote!(#name: #of), name)
        });
        let (parameters, args): (Vec<_>, Vec<_>) = pointers.chain(invariants).unzip();
        (quote!(rows: usize, #(#parameters),*), quote!(rows, #(#args),*))
    }

    fn reductions(&self, each: &Loop) -> Vec<Reduction> {
        let reduction = |step: &Statement| match *step {
            Statement::Reduce(how, value, cell, total) => {
                Some(Reduction { how, of: self.routine.type_of(value), cell, total })
            }
            _ => None,
        };
        each.body.iter().filter_map(reduction).collect()
    }

    /// Combines what a loop reduced with its cell.
    fn total(&self, &Reduction { how, cell, total, .. }: &Reduction) -> TokenStream {
        let (name, of, address) =
            (Reduction::variable(cell), rust(total), self.address(cell, total));
        let combined =
            binary(how, total, &quote!(#address.read_unaligned()), &quote!((#name as #of)));
        quote!(#address.write_unaligned(#combined);)
    }

    fn statement(&self, step: &Statement, form: Form) -> TokenStream {
        let to_store = |value: Value| {
            let (name, of) = (self.value(value), stored(self.routine.type_of(value)));
            quote!(#name as #of)
        };
        match *step {
            Statement::Let(value) if matches!(self.routine.op(value), Op::Constant(_)) => quote!(),
            Statement::Let(value) => {
                let (name, of) = (self.value(value), rust(self.routine.type_of(value)));
                let computed = self.compute(value);
                match self.routine.op(value) {
                    Op::Foreign(Foreign::Call(..)) => {
                        let result = returned(value);
                        quote!(let (#name, #result) = #computed;)
                    }
                    _ => quote!(let #name: #of = #computed;),
                }
            }
            Statement::Assume(holds) => {
                let holds = self.value(holds);
                quote!(if !#holds { return REFUSED; })
            }
            Statement::Store(column, value) => {
                let (column, value) = (pointer(column), to_store(value));
                quote!(store(#column, row, #value);)
            }
            Statement::Write(cell, value) => {
                let (address, value) =
                    (self.address(cell, self.routine.type_of(value)), to_store(value));
                quote!(#address.write_unaligned(#value);)
            }
            Statement::Fail(fails, site) => {
                let (fails, site) = (self.value(fails), i64::from(site) << 32);
                match form {
                    Form::Scalar | Form::Calling => {
                        quote!(if #fails { cold_path(); return Err(#site | row as i64); })
                    }
                    Form::Vector => quote!(failed |= #fails;),
                }
            }
            Statement::Reduce(how, value, cell, _) => {
                let (name, of) = (Reduction::variable(cell), self.routine.type_of(value));
                let value = self.value(value);
                match form {
                    Form::Scalar if of.is_float() => quote!(#name += #value;),
                    _ if of.is_float() => quote!(#name[lane] += #value;),
                    _ => {
                        let combined = binary(how, of, &quote!(#name), &value);
                        quote!(#name = #combined;)
                    }
                }
            }
        }
    }

    /// A constant stands where it is used, so that LLVM sees it inside the loop's function.
    fn value(&self, value: Value) -> TokenStream {
        match self.routine.op(value) {
            Op::Constant(bits) => constant(bits, self.routine.type_of(value)),
            _ => format_ident!("v{}", value.0).into_token_stream(),
        }
    }

    fn address(&self, cell: Cell, of: Type) -> TokenStream {
        let (start, of) = (pointer(cell.pointer), stored(of));
        let (stride, offset) = (cell.stride as usize, cell.offset as usize);
        let index = cell.index.map(|index| self.value(index)).into_iter();
        quote!(#start #(.add(#index as u32 as usize * #stride))* .add(#offset).cast::<#of>())
    }
}

/// The variable, type and first value of each reduction.
fn accumulators(reductions: &[Reduction]) -> (Vec<Ident>, Vec<Ident>, Vec<TokenStream>) {
    let parts = |&Reduction { how, of, cell, .. }: &Reduction| {
        (Reduction::variable(cell), rust(of), constant(how.identity(of), of))
    };
    reductions.iter().map(parts).collect()
}
