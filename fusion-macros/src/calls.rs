//! The two functions that stand between a loop and each of the user's.
//!
//! The outer one turns stored values into Rust's and back. The inner one lies outside the generated
//! module and outside any `unsafe`, where the user's path means what it does beside the macro.

use crate::emit;
use crate::expand::rust_type;
use crate::parse::{Function, Passed};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

/// The name of the function that loops call.
pub fn entry(number: usize) -> Ident {
    format_ident!("foreign{number}")
}

/// The items for the generated module.
pub fn outer(functions: &[Function]) -> TokenStream {
    let items = functions.iter().enumerate().map(|(number, function)| {
        let stored = |passed: &Passed| emit::rust(passed.of.data_type.storage());
        let (name, args) = (entry(number), arguments(function));
        let (types, result) = (function.args.iter().map(stored), stored(&function.result));
        quote! {
            #[inline(always)]
            unsafe fn #name(calls: *mut u8, #(#args: (#types, bool)),*) -> (i8, #result) {
                unsafe { attempt(calls, || Functions::#name(#(Argument::read(&#args.0, #args.1)?),*)) }
            }
        }
    });
    quote!(pub struct Functions; #(#items)*)
}

/// The items beside it.
pub fn inner(fusion: &TokenTree, functions: &[Function]) -> TokenStream {
    let items = functions.iter().enumerate().map(|(number, function)| {
        let written = |passed: &Passed| rust_type(fusion, &passed.of, passed.borrowed);
        let (name, args, path) = (entry(number), arguments(function), &function.path);
        let types: Vec<TokenStream> = function.args.iter().map(written).collect();
        let result = written(&function.result);
        let call = quote!(__function(#(#args),*));
        let (declared, call) = match function.can_fail {
            false => (result.clone(), quote!(::core::result::Result::Ok(#call))),
            true => (
                quote!(::core::result::Result<#result, _>),
                quote_spanned!(path.span()=> #fusion::pipeline::support::told(#call)),
            ),
        };
        // As a pointer, a function of another signature is one error, which shows both.
        let declared = quote_spanned!(path.span()=> fn(#(#types),*) -> #declared);
        quote! {
            #[inline(always)]
            fn #name<'a>(#(#args: #types),*) -> ::core::result::Result<#result, ::std::string::String> {
                let __function: #declared = #path;
                #call
            }
        }
    });
    quote! {
        #[allow(dead_code, clippy::all)]
        impl __generated::Functions {
            #(#items)*
        }
    }
}

fn arguments(function: &Function) -> Vec<Ident> {
    (0..function.args.len()).map(|position| format_ident!("__argument{position}")).collect()
}
