//! The forms in which Rust's syntax can say one thing.

use crate::parse::{Name, type_in};
use fusion_core::{DataType, Options};
use syn::{BinOp, Error, Expr as Syntax, Result};

/// `name::<Type>(a, b)`, or the same call written `a.name::<Type>(b)`.
pub struct Invocation<'a> {
    pub name: Name,
    pub args: Vec<&'a Syntax>,
    turbofish: Option<&'a syn::AngleBracketedGenericArguments>,
}

impl<'a> Invocation<'a> {
    pub fn of(syntax: &'a Syntax) -> Option<Self> {
        match bare(syntax) {
            Syntax::MethodCall(call) => Some(Invocation {
                name: Name::from(&call.method),
                args: [&*call.receiver].into_iter().chain(&call.args).collect(),
                turbofish: call.turbofish.as_ref(),
            }),
            Syntax::Call(call) => {
                let Syntax::Path(function) = bare(&call.func) else { return None };
                let only =
                    function.path.segments.first().filter(|_| function.path.segments.len() == 1)?;
                let turbofish = match &only.arguments {
                    syn::PathArguments::AngleBracketed(types) => Some(types),
                    _ => None,
                };
                Some(Invocation {
                    name: Name::from(&only.ident),
                    args: call.args.iter().collect(),
                    turbofish,
                })
            }
            _ => None,
        }
    }

    /// The result type that the user chose.
    pub fn result(&self) -> Result<Option<DataType>> {
        self.turbofish.map(|types| type_in(&types.args)).transpose()
    }

    /// The name without a prefix that chooses the mode of this call, and the mode.
    pub fn function(&self, default: Options) -> (&str, Options) {
        let name = self.name.text.as_str();
        [("try_", Options::TRY), ("wrapping_", Options::LEGACY)]
            .into_iter()
            .find_map(|(prefix, options)| Some((name.strip_prefix(prefix)?, options)))
            .unwrap_or((name, default))
    }
}

/// The expression inside any parentheses, `&` or `Some`, and any braces that hold nothing else.
pub fn bare(mut syntax: &Syntax) -> &Syntax {
    loop {
        syntax = match syntax {
            Syntax::Paren(inner) => &inner.expr,
            Syntax::Group(inner) => &inner.expr,
            Syntax::Reference(inner) => &inner.expr,
            Syntax::Block(inner) => match block_value(&inner.block) {
                Ok(value) => value,
                Err(_) => return syntax,
            },
            Syntax::Call(call) if call.args.len() == 1 && is_some(&call.func) => &call.args[0],
            _ => return syntax,
        }
    }
}

fn is_some(function: &Syntax) -> bool {
    matches!(function, Syntax::Path(path) if path.path.is_ident("Some"))
}

pub fn block_value(block: &syn::Block) -> Result<&Syntax> {
    match &block.stmts[..] {
        [syn::Stmt::Expr(value, None)] => Ok(value),
        _ => Err(Error::new_spanned(block, "a block holds one expression, with no semicolon")),
    }
}

pub fn identifier(syntax: &Syntax) -> Option<Name> {
    let Syntax::Path(path) = bare(syntax) else { return None };
    path.path.get_ident().map(Name::from)
}

pub fn operator(op: &BinOp) -> Result<&'static str> {
    Ok(match op {
        BinOp::Add(_) => "add",
        BinOp::Sub(_) => "subtract",
        BinOp::Mul(_) => "multiply",
        BinOp::Div(_) => "divide",
        BinOp::Rem(_) => "remainder",
        BinOp::And(_) => "and",
        BinOp::Or(_) => "or",
        BinOp::Eq(_) => "equal",
        BinOp::Ne(_) => "not_equal",
        BinOp::Lt(_) => "less",
        BinOp::Le(_) => "less_or_equal",
        BinOp::Gt(_) => "greater",
        BinOp::Ge(_) => "greater_or_equal",
        _ => {
            let remedy = "the operators are + - * / % == != < <= > >= && || and !";
            return Err(Error::new_spanned(op, remedy));
        }
    })
}
