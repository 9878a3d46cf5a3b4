//! Rust expressions as the engine's.

use super::literal::{Context, Literal};
use super::operand::{Operand, apply, convert, typed};
use super::syntax::{Invocation, bare, block_value, identifier, operator};
use super::{At, all, call, measure, unknown};
use crate::mistakes::nearest;
use crate::parse::{self, Name, spelling, type_in};
use fusion_core::{DataType, Expr, Field, Function, MAX_EXPRESSION_DEPTH, Options};
use std::cell::Cell;
use syn::spanned::Spanned;
use syn::{Error, Expr as Syntax, Result, UnOp};

/// Names that are not the engine's own.
const SUGAR: &[&str] = &["between", "column", "is_in", "asc", "desc", "nulls_first", "nulls_last"];

/// What the expressions of one stage can refer to.
pub struct Scope<'a> {
    columns: &'a [Field],
    parameters: &'a [Field],
    functions: &'a [parse::Function],
    options: Options,
    depth: Cell<usize>,
}

impl<'a> Scope<'a> {
    pub fn new(
        parameters: &'a [Field],
        functions: &'a [parse::Function],
        options: Options,
    ) -> Self {
        Scope { columns: &[], parameters, functions, options, depth: Cell::new(0) }
    }

    /// The same parameters, functions and mode, with other columns.
    pub fn over<'b>(&self, columns: &'b [Field]) -> Scope<'b>
    where
        'a: 'b,
    {
        Scope { columns, ..Scope::new(self.parameters, self.functions, self.options) }
    }

    /// A value of the type `of`, which a literal takes.
    pub fn value_as(&self, syntax: &Syntax, of: DataType) -> Result<Expr> {
        self.operand(syntax)?.typed(Context::Beside(of))
    }

    pub fn options(&self) -> Options {
        self.options
    }

    pub fn value(&self, syntax: &Syntax) -> Result<Expr> {
        self.operand(syntax)?.typed(Context::Alone)
    }

    pub fn condition(&self, syntax: &Syntax) -> Result<Expr> {
        let condition = self.operand(syntax)?.typed(Context::Beside(DataType::Boolean))?;
        match condition.data_type() {
            DataType::Boolean => Ok(condition),
            other => Err(Error::new_spanned(
                syntax,
                format!("a condition is a bool, not {}: compare it with a value", spelling(other)),
            )),
        }
    }

    pub fn column(&self, name: &Name) -> Result<Expr> {
        let is_it = |field: &Field| field.name == name.text;
        match self.columns.iter().position(is_it) {
            Some(position) => Ok(Expr::column(position, self.columns[position].data_type)),
            None if self.parameters.iter().any(is_it) => Err(Error::new(
                name.span,
                format!("`{0}` is a parameter: write `self.{0}`", name.text),
            )),
            None if let Some((_, own)) = name.text.split_once('.')
                && self.columns.iter().any(|field| field.name == own) =>
            {
                Err(Error::new(name.span, format!("a column has no table's name: write `{own}`")))
            }
            None => Err(unknown("column", name, self.columns.iter().map(|field| &*field.name))),
        }
    }

    fn parameter(&self, name: &Name) -> Result<Expr> {
        let names = || self.parameters.iter().map(|field| &*field.name);
        let position = names().position(|known| known == name.text);
        let position = position.ok_or_else(|| unknown("parameter", name, names()))?;
        Ok(Expr::parameter(position, self.parameters[position].data_type))
    }

    pub fn operand(&self, syntax: &Syntax) -> Result<Operand> {
        let (syntax, depth) = (bare(syntax), self.depth.get());
        if let Some(literal) = Literal::of(syntax)? {
            return Ok(Operand::Literal(literal));
        }
        if depth > MAX_EXPRESSION_DEPTH {
            let message = format!("this is nested more than {MAX_EXPRESSION_DEPTH} deep");
            return Err(Error::new_spanned(syntax, message));
        }
        self.depth.set(depth + 1);
        let checked = self.compound(syntax);
        self.depth.set(depth);
        checked.map(Operand::Typed)
    }

    pub fn operands<'s>(&self, list: impl IntoIterator<Item = &'s Syntax>) -> Result<Vec<Operand>> {
        all(list.into_iter().map(|item| self.operand(item)))
    }

    fn compound(&self, syntax: &Syntax) -> Result<Expr> {
        if let Some(name) = identifier(syntax) {
            return self.column(&name);
        }
        if let Some(call) = Invocation::of(syntax) {
            return self.invoke(&call);
        }
        match syntax {
            Syntax::Field(field) => {
                if let (Some(base), syn::Member::Named(member)) =
                    (identifier(&field.base), &field.member)
                {
                    let member = Name::from(member);
                    return match base.text.as_str() {
                        "self" => self.parameter(&member),
                        text => {
                            self.column(&Name { text: format!("{text}.{}", member.text), ..base })
                        }
                    };
                }
            }
            Syntax::Unary(unary) => {
                let name = match unary.op {
                    UnOp::Not(_) => "not",
                    UnOp::Neg(_) => "negate",
                    _ => {
                        return Err(Error::new_spanned(
                            unary.op,
                            "a column is a value: remove this",
                        ));
                    }
                };
                return apply(name, self.operands([&*unary.expr])?, self.options, unary.op.span());
            }
            Syntax::Binary(binary) => return self.binary(binary),
            Syntax::Cast(cast) => {
                return convert(
                    self.operand(&cast.expr)?,
                    type_in(&cast.ty)?,
                    self.options,
                    cast.as_token.span,
                );
            }
            Syntax::If(first) => return self.conditional(first),
            Syntax::Match(matching) => return self.matching(matching),
            Syntax::Assign(assign) => {
                return Err(Error::new(assign.eq_token.span, "compare with `==`"));
            }
            Syntax::Call(call) => {
                let remedy = "declare it with `use fn path::name(a: i64) -> i64;` before `from`, \
                              and call it by its name alone";
                return Err(Error::new_spanned(&call.func, remedy));
            }
            Syntax::Path(path) => {
                let remedy = "make this a field of the struct, and write `self.field`";
                return Err(Error::new_spanned(path, remedy));
            }
            Syntax::Block(block) => drop(block_value(&block.block)?),
            _ => {}
        }
        let remedy = "expected a column, `self.parameter`, a literal, an operator, a call, `as`, \
                      `if` or `match`";
        Err(Error::new_spanned(syntax, remedy))
    }

    fn binary(&self, binary: &syn::ExprBinary) -> Result<Expr> {
        let (name, span) = (operator(&binary.op)?, binary.op.span());
        if !matches!(name, "and" | "or") {
            let operands = self.operands([&*binary.left, &*binary.right])?;
            return apply(name, operands, self.options, span);
        }
        // A chain is one call, however long it is.
        let (mut first, mut chain) = (&*binary.left, vec![&*binary.right]);
        while let Syntax::Binary(inner) = first
            && operator(&inner.op)? == name
        {
            chain.push(&inner.right);
            first = &inner.left;
        }
        chain.push(first);
        let conditions = all(chain.into_iter().rev().map(|each| self.condition(each)))?;
        Expr::call(name, conditions, self.options).at(span)
    }

    fn invoke(&self, call: &Invocation) -> Result<Expr> {
        if let Some(number) = self.functions.iter().position(|own| own.name.text == call.name.text)
        {
            return call::check(call, number, &self.functions[number], self);
        }
        let ((name, options), span) = (call.function(self.options), call.name.span);
        let usage = |usage| Err(Error::new(span, format!("write `{usage}`")));
        match (name, &call.args[..], call.result()?) {
            ("column", [Syntax::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. })], None) => {
                self.column(&Name { text: text.value(), span: text.span() })
            }
            ("column", ..) => usage("column(\"any name\")"),
            ("is_in", &[value, list], None) if let Syntax::Array(list) = bare(list) => {
                apply("in", self.operands([value].into_iter().chain(&list.elems))?, options, span)
            }
            ("is_in", ..) => usage("value.is_in([first, second])"),
            ("between", &[value, low, high], None) => {
                let value = self.operand(value)?;
                let bound = |name, bound| {
                    apply(name, vec![value.clone(), self.operand(bound)?], options, span)
                };
                let bounds = vec![bound("greater_or_equal", low)?, bound("less_or_equal", high)?];
                Expr::call("and", bounds, options).at(span)
            }
            ("between", ..) => usage("value.between(least, greatest)"),
            ("cast", &[value], Some(to)) => convert(self.operand(value)?, to, options, span),
            ("cast", ..) => usage("value.cast::<Type>()"),
            _ if measure::function_named(name).is_some() => Err(Error::new(
                span,
                format!(
                    "`{name}` must be a whole column of `aggregate {{ .. }}`: compute with it in a later stage"
                ),
            )),
            ("asc" | "desc" | "nulls_first" | "nulls_last", ..) => {
                Err(Error::new(span, format!("`{name}()` can only end a key of `sort by`")))
            }
            _ if Function::named(name).is_err() => {
                let own = self.functions.iter().map(|function| &*function.name.text);
                let engine = Function::all().map(|function| function.name());
                let name = &call.name.text;
                let remedy = match nearest(name, own.chain(SUGAR.iter().copied()).chain(engine)) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("declare your own with `use fn {name}(a: i64) -> i64;`"),
                };
                Err(Error::new(span, format!("no function `{name}`: {remedy}")))
            }
            (_, args, None) => apply(name, self.operands(args.iter().copied())?, options, span),
            (_, args, Some(result)) => {
                let args = typed(name, self.operands(args.iter().copied())?)?;
                Expr::call_as(name, args, result, options).at(span)
            }
        }
    }
}
