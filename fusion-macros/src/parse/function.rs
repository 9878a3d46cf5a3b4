//! `use fn path::score(a: i64, b: &str) -> f64;`

use super::types::data_type;
use super::{Name, Type, accept, word};
use fusion_core::DataType;
use quote::ToTokens;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, Error, ExprPath, GenericArgument, Ident, PathArguments, Result, Token};

const FORM: &str = "declare a function as `use fn path::name(a: i64, b: &str) -> f64;`";

/// A function of the user's.
pub struct Function {
    pub path: ExprPath,
    /// What the stages call it.
    pub name: Name,
    pub args: Vec<Passed>,
    pub result: Passed,
    /// Whether its result is in a `Result`.
    pub can_fail: bool,
}

/// The type of an argument or a result.
pub struct Passed {
    pub of: Type,
    /// Whether it is `&str` or `&[u8]`.
    pub borrowed: bool,
}

/// Adds the declarations that come next.
pub fn declarations(input: ParseStream, functions: &mut Vec<Function>) -> Result<()> {
    let is_next = |ahead: ParseStream| {
        Attribute::parse_outer(ahead).is_ok() && (ahead.peek(Token![use]) || ahead.peek(Token![fn]))
    };
    while is_next(&input.fork()) {
        Attribute::parse_outer(input)?;
        let function: Function = input.parse()?;
        let Name { text, span } = &function.name;
        if functions.iter().any(|earlier| earlier.name.text == *text) {
            let remedy =
                format!("`{text}` is declared twice: rename one with `{text} as other(..)`");
            return Err(Error::new(*span, remedy));
        }
        functions.push(function);
    }
    Ok(())
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        let form = |error: Error| Error::new(error.span(), FORM);
        input.parse::<Token![use]>().and_then(|_| input.parse::<Token![fn]>()).map_err(form)?;
        let path = input.parse::<ExprPath>().map_err(form)?;
        let alias = accept(input, "as").then(|| input.parse::<Ident>()).transpose()?;
        let name =
            alias.as_ref().or(path.path.segments.last().map(|last| &last.ident)).map(Name::from);
        let name =
            name.filter(|_| input.peek(syn::token::Paren)).ok_or_else(|| input.error(FORM))?;
        let list;
        syn::parenthesized!(list in input);
        let args = list.parse_terminated(argument, Token![,])?.into_iter().collect();
        input.parse::<Token![->]>().map_err(form)?;
        let written: syn::Type = input.parse()?;
        let success = success_type(&written);
        let result = Passed::parse.parse2(success.unwrap_or(&written).to_token_stream())?;
        input.parse::<Token![;]>().map_err(form)?;
        Ok(Function { path, name, args, result, can_fail: success.is_some() })
    }
}

fn argument(input: ParseStream) -> Result<Passed> {
    if input.peek2(Token![:]) {
        word(input);
        input.parse::<Token![:]>()?;
    }
    input.parse()
}

/// The `T` of `Result<T, E>`, or of an alias such as `io::Result<T>`.
fn success_type(written: &syn::Type) -> Option<&syn::Type> {
    let syn::Type::Path(named) = written else { return None };
    let last = named.path.segments.last().filter(|last| last.ident == "Result")?;
    let PathArguments::AngleBracketed(types) = &last.arguments else { return None };
    let GenericArgument::Type(success) = types.args.first()? else { return None };
    Some(success)
}

impl Parse for Passed {
    fn parse(input: ParseStream) -> Result<Self> {
        let nullable = accept(input, "Option");
        nullable.then(|| input.parse::<Token![<]>()).transpose()?;
        let borrowed = input.parse::<Option<Token![&]>>()?.is_some();
        input.parse::<Option<syn::Lifetime>>()?;
        let data_type = if borrowed || word(&input.fork()).0 == "Vec" {
            let written: syn::Type = input.parse()?;
            match (borrowed, written.to_token_stream().to_string().replace(' ', "").as_str()) {
                (true, "str") => DataType::String,
                (true, "[u8]") | (false, "Vec<u8>") => DataType::Binary,
                _ => {
                    let remedy = "write `&str`, `&[u8]`, `Vec<u8>` or the type of a column";
                    return Err(Error::new_spanned(written, remedy));
                }
            }
        } else {
            data_type(input)?
        };
        nullable.then(|| input.parse::<Token![>]>()).transpose()?;
        Ok(Passed { of: Type { data_type, nullable }, borrowed })
    }
}
