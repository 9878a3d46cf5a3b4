//! How a mistake is told: once, and with the name that was probably meant.

use crate::parse::Name;
use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use std::collections::HashSet;
use syn::Error;

/// The known name that is a slip away from `name`.
pub fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let folded = name.to_lowercase();
    let distance = |other: &&str| strsim::osa_distance(&folded, &other.to_lowercase());
    known.min_by_key(distance).filter(|near| distance(near) <= folded.len().div_ceil(3))
}

/// Refuses a name, and offers the nearest known one, or else the first of them.
pub fn unknown<'a>(kind: &str, name: &Name, known: impl Iterator<Item = &'a str>) -> Error {
    const LISTED: usize = 16;
    let known: Vec<&str> = known.collect();
    let remedy = match nearest(&name.text, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "there are none here".to_owned(),
        None => {
            let more = if known.len() > LISTED { " and more" } else { "" };
            format!("there are `{}`{more}", known[..known.len().min(LISTED)].join("`, `"))
        }
    };
    Error::new(name.span, format!("no {kind} `{}`: {remedy}", name.text))
}

/// What a macro whose `input` is wrong expands to. If it was to define a struct, that name stands
/// for the error, as a type and as a value, so that rustc says nothing more about its uses.
pub fn report(error: Error, input: TokenStream) -> TokenStream {
    let mut told = HashSet::new();
    let errors = error.into_iter().filter(|each| told.insert(each.to_string()));
    let mut errors = errors.map(Error::into_compile_error);
    let is_struct = |token: &TokenTree| matches!(token, TokenTree::Ident(word) if word == "struct");
    let Some(TokenTree::Ident(name)) = input.into_iter().skip_while(|t| !is_struct(t)).nth(1)
    else {
        return errors.collect();
    };
    // In place of a type the error would count as `()`, but as a length it spoils the type.
    let first = errors.next();
    quote! {
        pub type #name = <[(); #first] as ::core::iter::IntoIterator>::Item;
        pub const #name: #name = ::core::panic!();
        #(#errors)*
    }
}
