//! `include_substrait!`: a plan file in place of a description.

use proc_macro2::{TokenStream, TokenTree};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Ident, LitStr, Result, Token, Visibility};

/// All that stands inside the macro.
#[cfg_attr(not(feature = "substrait"), allow(dead_code))]
struct Inclusion {
    fusion: TokenTree,
    /// The struct to define. Without one, the macro is an expression.
    item: Option<(Vec<Attribute>, Visibility, Ident)>,
    path: LitStr,
}

impl Parse for Inclusion {
    fn parse(input: ParseStream) -> Result<Self> {
        let (fusion, _) = (input.parse()?, input.parse::<Token![;]>()?);
        let read = || {
            let mut item = None;
            if !input.peek(LitStr) {
                let (attributes, visibility) = (Attribute::parse_outer(input)?, input.parse()?);
                let (_, name) = (input.parse::<Token![struct]>()?, input.parse()?);
                input.parse::<Token![,]>()?;
                item = Some((attributes, visibility, name));
            }
            let (path, _) = (input.parse()?, input.parse::<Option<Token![,]>>()?);
            Ok(Inclusion { fusion, item, path })
        };
        let remedy =
            "write `(\"plan.json\")` for a value, or `(struct Name, \"plan.json\")` for a type";
        read().map_err(|error: Error| Error::new(error.span(), remedy))
    }
}

#[cfg(not(feature = "substrait"))]
pub fn compile(input: TokenStream) -> Result<TokenStream> {
    let Inclusion { path, .. } = syn::parse2(input)?;
    Err(Error::new(path.span(), "add \"substrait\" to the features of the `fusion` dependency"))
}

#[cfg(feature = "substrait")]
pub fn compile(input: TokenStream) -> Result<TokenStream> {
    use crate::expand::{self, Methods};
    use quote::{format_ident, quote};

    let Inclusion { fusion, item, path } = syn::parse2(input)?;
    let refuse = |message| Error::new(path.span(), message);
    let folder = std::env::var("CARGO_MANIFEST_DIR").unwrap_or_else(|_| ".".into());
    let file = std::path::Path::new(&folder).join(path.value());
    let unreadable = |error: std::io::Error| {
        refuse(format!("cannot read this file: {error}. A path starts at the crate's Cargo.toml"))
    };
    let file = std::path::absolute(file).map_err(unreadable)?;
    let plan = std::fs::read(&file).map_err(unreadable)?;
    let query = fusion_substrait::read_plan(&plan).map_err(|error| refuse(error.to_string()))?;

    // Including the file has Cargo build again when it changes.
    let file = file.to_string_lossy();
    let methods = Methods {
        query: quote!(#fusion::substrait::read_plan(::core::include_bytes!(#file))),
        ..Methods::default()
    };
    let name = item.as_ref().map_or_else(|| format_ident!("Plan"), |item| item.2.clone());
    let implementation = || expand::implementation(&fusion, &name, &query, methods);
    let implementation = fusion_core::Error::catching_panics(implementation)
        .map_err(|error| refuse(error.to_string()))?;
    Ok(match item {
        Some((attributes, visibility, _)) => {
            quote!(#(#attributes)* #visibility struct #name; #implementation)
        }
        // The type has no name by which to call these.
        None => quote!({
            #[derive(Clone, Copy, Debug)]
            struct #name;
            #implementation
            #[allow(dead_code)]
            impl #name {
                fn compiled(self) -> #fusion::Result<&'static #fusion::Compiled> {
                    <Self as #fusion::Pipeline>::compiled()
                }

                fn query(self) -> #fusion::Result<#fusion::Query> {
                    <Self as #fusion::Pipeline>::query()
                }
            }
            #name
        }),
    })
}
