//! A call of one of the user's functions.

use super::expr::Scope;
use super::syntax::Invocation;
use super::{At, all};
use crate::parse::{Function, Passed, spelling};
use fusion_core::{Expr, Options, common_type};
use syn::{Error, Result};

pub fn check(call: &Invocation, number: usize, function: &Function, scope: &Scope) -> Result<Expr> {
    let (name, span) = (&call.name.text, call.name.span);
    if call.args.len() != function.args.len() || call.result()?.is_some() {
        let types: Vec<_> = function.args.iter().map(|arg| spelling(arg.of.data_type)).collect();
        let remedy = format!("call it as it is declared: `{name}({})`", types.join(", "));
        return Err(Error::new(span, remedy));
    }
    let argument = |(syntax, Passed { of, .. }): (&&syn::Expr, &Passed)| {
        let (value, wanted) = (scope.value_as(syntax, of.data_type)?, of.data_type);
        let given = value.data_type();
        // Only what widens is converted unasked.
        if common_type(given, wanted) != Some(wanted) || given.scale() > wanted.scale() {
            let (given, wanted) = (spelling(given), spelling(wanted));
            let remedy = format!("`{name}` takes {wanted} here, not {given}: convert it with `as`");
            return Err(Error::new_spanned(syntax, remedy));
        }
        Ok((value.cast(wanted, Options::ANSI).at(span)?, of.nullable))
    };
    let (args, result) =
        (all(call.args.iter().zip(&function.args).map(argument))?, &function.result.of);
    Expr::foreign(name, number as u32, args, (result.data_type, result.nullable)).at(span)
}
