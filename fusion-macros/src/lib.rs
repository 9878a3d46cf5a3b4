//! The compiler behind `fusion::pipeline!` and `fusion::include_substrait!`, which document it.
//!
//! | phase | from | to |
//! |---|---|---|
//! | `parse` | tokens | a description |
//! | `check` | the description | a query |
//! | `include` | a plan file | a query |
//! | `expand` | the query | the user's struct, with the help of the phases below |
//! | `emit` | Loop IR | Rust functions |
//! | `calls` | the user's functions | the functions through which loops call them |
//! | `accessors` | the result's columns | its typed batch and row |
//! | `rebuild` | the query | the builder calls that make it at run time |

mod accessors;
mod calls;
mod check;
mod emit;
mod expand;
mod include;
mod mistakes;
mod parse;
mod rebuild;
#[cfg(test)]
mod tests;

use proc_macro2::TokenStream;

/// Takes the path of the `fusion` crate, a semicolon and a description.
#[proc_macro]
pub fn compile_pipeline(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = TokenStream::from(input);
    compile(input.clone()).unwrap_or_else(|error| mistakes::report(error, input)).into()
}

/// Takes the path of the `fusion` crate, a semicolon, perhaps a struct, and the path of a plan.
#[proc_macro]
pub fn compile_substrait(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = TokenStream::from(input);
    include::compile(input.clone()).unwrap_or_else(|error| mistakes::report(error, input)).into()
}

fn compile(input: TokenStream) -> syn::Result<TokenStream> {
    let description: parse::Description = syn::parse2(input)?;
    let query = check::query(&description)?;
    fusion_core::Error::catching_panics(|| expand::pipeline(&description, &query))
        .map_err(|error| syn::Error::new(description.name.span(), error))
}
