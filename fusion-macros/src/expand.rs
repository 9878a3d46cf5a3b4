//! The items that a description stands for: its struct, and that struct's `Pipeline`.

use crate::parse::{Description, Function, Parameter, Type, spelling};
use crate::{accessors, calls, emit, rebuild};
use fusion_core::ir::{Binding, Routine};
use fusion_core::lower::{LoopSpec, Shape};
use fusion_core::program::Program;
use fusion_core::{DataType, Error, Query, Result};
use proc_macro2::{Ident, Literal, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::ext::IdentExt;

/// What a `Pipeline` has besides its query's code.
#[derive(Default)]
pub struct Methods<'a> {
    /// The body of `query`.
    pub query: TokenStream,
    /// The calls that `bind` makes on its inputs.
    pub parameters: TokenStream,
    pub functions: &'a [Function],
}

pub fn pipeline(description: &Description, query: &Query) -> Result<TokenStream> {
    let Description { fusion, attributes, visibility, name, parameters, functions, .. } =
        description;
    let fields = parameters.iter().map(|Parameter { attributes, visibility, ident, field }| {
        let of = Type { data_type: field.data_type, nullable: field.nullable };
        let of = rust_type(fusion, &of, false);
        quote!(#(#attributes)* #visibility #ident: #of)
    });
    let body = if parameters.is_empty() { quote!(;) } else { quote!({ #(#fields),* }) };
    let values = parameters.iter().map(|Parameter { ident, field, .. }| {
        let name = &field.name;
        quote!(.parameter(#name, #fusion::pipeline::Parameter::to_scalar(&self.#ident)))
    });
    let rebuilt = match functions.first() {
        None => rebuild::query(query),
        Some(function) => {
            let what = format!(
                "a query for the JIT from `{name}`: only its own code can call the function `{}`",
                function.name.text
            );
            quote!(Err(Error::Unsupported(#what.into())))
        }
    };
    let methods = Methods { query: rebuilt, parameters: values.collect(), functions };
    let implementation = implementation(fusion, name, query, methods)?;
    Ok(quote!(#(#attributes)* #visibility struct #name #body #implementation))
}

/// Implements `Pipeline` for the struct `name`.
pub fn implementation(
    fusion: &TokenTree,
    name: &Ident,
    query: &Query,
    Methods { query: rebuilt, parameters, functions }: Methods,
) -> Result<TokenStream> {
    let program = Program::new(query)?;
    let code = code(name, &program)?;
    let (outer, inner) = (calls::outer(functions), calls::inner(fusion, functions));
    let (accessors, row) = accessors::types(fusion, &program.schema);
    // The module keeps the user's names out of the generated code.
    Ok(quote! {
        const _: () = {
            // A loop takes an argument for each of its buffers, and columns have any names.
            #[allow(clippy::all, dead_code, non_snake_case)]
            mod __generated {
                use #fusion::pipeline::support::*;

                #code
                #outer
                #accessors

                pub(super) static COMPILED: LazyLock<Result<Compiled>> =
                    LazyLock::new(|| CODE.load());

                #[inline]
                pub(super) fn query() -> Result<Query> {
                    #rebuilt
                }
            }

            #inner

            #[automatically_derived]
            impl #fusion::Pipeline for #name {
                type Batch = __generated::Batch;
                type Row<'a> = __generated::#row;

                const CODE: #fusion::pipeline::support::Code = __generated::CODE;

                fn compiled() -> #fusion::Result<&'static #fusion::Compiled> {
                    __generated::COMPILED.as_ref().map_err(::core::clone::Clone::clone)
                }

                #[inline]
                fn query() -> #fusion::Result<#fusion::Query> {
                    __generated::query()
                }

                fn bind(&self, __tables: #fusion::Inputs) -> #fusion::Inputs {
                    __tables #parameters
                }
            }
        };
    })
}

/// The program's loops, and the constant `CODE` that holds them with the program.
fn code(name: &Ident, program: &Program) -> Result<TokenStream> {
    let (mut described, mut entries, mut routines) = (Vec::new(), Vec::new(), Vec::new());
    for (index, spec) in program.loops.iter().enumerate() {
        for (shape, routine) in variants(spec)? {
            let bindings: Vec<Binding> =
                routine.pointers.iter().map(|(binding, _)| *binding).collect();
            described.push((index, shape, bindings, routine.faults.clone()));
            // Loops that differ only in their columns share their code.
            let routine = (routine, runs_once(spec));
            let position =
                routines.iter().position(|known| *known == routine).unwrap_or_else(|| {
                    routines.push(routine);
                    routines.len() - 1
                });
            entries.push(format_ident!("routine{position}"));
        }
    }
    let functions = routines.iter().enumerate().map(|(position, (routine, runs_once))| {
        emit::routine(&format_ident!("routine{position}"), routine, !runs_once)
    });
    let image = postcard::to_allocvec(&(program, described));
    let image = Literal::byte_string(&image.map_err(|error| Error::Internal(error.to_string()))?);
    let name = name.unraw().to_string();
    Ok(quote! {
        #(#functions)*
        pub(super) const CODE: Code = unsafe { Code::new(#name, #image, &[#(#entries),*]) };
    })
}

/// Whether a loop computes only constants.
fn runs_once(spec: &LoopSpec) -> bool {
    spec.inputs.iter().all(|input| input.constant) && !spec.accumulates() && !spec.is_foreign()
}

/// The variants of a loop that are worth their code, fastest first.
fn variants(spec: &LoopSpec) -> Result<Vec<(Shape, Routine)>> {
    let general = spec.general_shape();
    let narrow = Shape { narrow: true, ..general.clone() };
    let without_nulls = Shape { nulls: vec![false; spec.inputs.len()], ..narrow.clone() };
    let mut variants: Vec<(Shape, Routine)> = Vec::new();
    for shape in
        [general, narrow, without_nulls].into_iter().take(if runs_once(spec) { 1 } else { 3 })
    {
        let routine = spec.lower(&shape)?;
        if variants.iter().all(|(_, wider)| *wider != routine) {
            variants.insert(0, (shape, routine));
        }
    }
    Ok(variants)
}

/// The Rust type of a value. One that is `borrowed` holds its bytes for a lifetime `'a`.
pub fn rust_type(fusion: &TokenTree, of: &Type, borrowed: bool) -> TokenStream {
    let named = || format_ident!("{}", spelling(of.data_type));
    let value = match of.data_type {
        DataType::Decimal { precision, scale } => {
            quote!(#fusion::pipeline::Decimal<#precision, #scale>)
        }
        DataType::String if borrowed => quote!(&'a ::core::primitive::str),
        DataType::Binary if borrowed => quote!(&'a [::core::primitive::u8]),
        DataType::String => quote!(::std::string::String),
        DataType::Binary => quote!(::std::vec::Vec<::core::primitive::u8>),
        DataType::Date | DataType::Timestamp | DataType::TimestampNtz => {
            let name = named();
            quote!(#fusion::pipeline::#name)
        }
        _ => {
            let name = named();
            quote!(::core::primitive::#name)
        }
    };
    if of.nullable { quote!(::core::option::Option<#value>) } else { value }
}
