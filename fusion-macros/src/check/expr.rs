//! Rust expressions as the engine's.

use super::literal::{Context, Literal};
use super::{At, all, call, measure, unknown};
use crate::mistakes::nearest;
use crate::parse::{self, Name, spelling, type_in};
use fusion_core::{DataType, Expr, Field, Function, MAX_EXPRESSION_DEPTH, Options};
use fusion_core::{coerce, common_type};
use proc_macro2::Span;
use std::cell::Cell;
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr as Syntax, Pat, RangeLimits, Result, UnOp};

/// Names that are not the engine's own.
const SUGAR: &[&str] = &["between", "column", "is_in", "asc", "desc", "nulls_first", "nulls_last"];
/// Their decimal results depend on the digits of each operand, so a literal keeps its own.
const ARITHMETIC: &[&str] = &["add", "subtract", "multiply", "divide", "quotient", "remainder"];
/// The other functions that bring their numbers to one type.
const UNIFYING: &[&str] = &[
    "equal",
    "not_equal",
    "less",
    "less_or_equal",
    "greater",
    "greater_or_equal",
    "not_distinct",
    "in",
    "case",
    "coalesce",
    "least",
    "greatest",
];

/// What the expressions of one stage can refer to.
pub struct Scope<'a> {
    columns: &'a [Field],
    parameters: &'a [Field],
    functions: &'a [parse::Function],
    options: Options,
    depth: Cell<usize>,
}

/// An expression whose type may yet depend on what stands beside it.
#[derive(Clone)]
enum Operand {
    Typed(Expr),
    Literal(Literal),
}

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

fn block_value(block: &syn::Block) -> Result<&Syntax> {
    match &block.stmts[..] {
        [syn::Stmt::Expr(value, None)] => Ok(value),
        _ => Err(Error::new_spanned(block, "a block holds one expression, with no semicolon")),
    }
}

fn identifier(syntax: &Syntax) -> Option<Name> {
    let Syntax::Path(path) = bare(syntax) else { return None };
    path.path.get_ident().map(Name::from)
}

fn operator(op: &BinOp) -> Result<&'static str> {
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

    fn operand(&self, syntax: &Syntax) -> Result<Operand> {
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

    fn operands<'s>(&self, list: impl IntoIterator<Item = &'s Syntax>) -> Result<Vec<Operand>> {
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

    fn conditional(&self, first: &syn::ExprIf) -> Result<Expr> {
        let (mut arm, mut args) = (first, Vec::new());
        loop {
            args.push(Operand::Typed(self.condition(&arm.cond)?));
            args.push(self.operand(block_value(&arm.then_branch)?)?);
            match arm.else_branch.as_ref().map(|(_, otherwise)| &**otherwise) {
                Some(Syntax::If(next)) => arm = next,
                Some(otherwise) => break args.push(self.operand(otherwise)?),
                None => {
                    return Err(Error::new(
                        arm.if_token.span,
                        "add an `else`, such as `else { None }`",
                    ));
                }
            }
        }
        apply("case", args, self.options, first.if_token.span)
    }

    fn matching(&self, matching: &syn::ExprMatch) -> Result<Expr> {
        let (value, span) = (self.operand(&matching.expr)?, matching.match_token.span);
        let Some((last, arms)) =
            matching.arms.split_last().filter(|(last, _)| matches!(last.pat, Pat::Wild(_)))
        else {
            return Err(Error::new(span, "end with an arm for all else, such as `_ => None`"));
        };
        let mut args = Vec::new();
        for arm in arms {
            args.extend([
                Operand::Typed(self.pattern(&value, &arm.pat)?),
                self.operand(&arm.body)?,
            ]);
        }
        args.push(self.operand(&last.body)?);
        apply("case", args, self.options, span)
    }

    /// Whether `value` matches.
    fn pattern(&self, value: &Operand, pattern: &Pat) -> Result<Expr> {
        let span = pattern.span();
        let test = |name, others: Vec<Operand>| {
            apply(name, [vec![value.clone()], others].concat(), self.options, span)
        };
        let literal = |pattern: &Pat| match pattern {
            Pat::Lit(literal) => Some(Syntax::Lit(literal.clone())),
            _ => None,
        };
        let join = |name, tests: Vec<Expr>| Expr::call(name, tests, self.options).at(span);
        match pattern {
            Pat::Wild(_) => Ok(Expr::boolean(true)),
            Pat::Paren(inner) => self.pattern(value, &inner.pat),
            Pat::Ident(name) if name.ident == "None" => test("is_null", Vec::new()),
            Pat::Lit(_) => test("equal", self.operands(&literal(pattern))?),
            Pat::Or(any) => match any.cases.iter().map(literal).collect::<Option<Vec<_>>>() {
                Some(literals) => test("in", self.operands(&literals)?),
                None => join("or", all(any.cases.iter().map(|case| self.pattern(value, case)))?),
            },
            Pat::Range(range) => {
                let closed = matches!(range.limits, RangeLimits::Closed(_));
                let below = if closed { "less_or_equal" } else { "less" };
                let bounds = [("greater_or_equal", &range.start), (below, &range.end)];
                let bounds =
                    bounds.into_iter().filter_map(|(name, bound)| Some((name, bound.as_deref()?)));
                join("and", all(bounds.map(|(name, bound)| test(name, self.operands([bound])?)))?)
            }
            Pat::Guard(guarded) => {
                // A guard is evaluated only where its pattern is known to match.
                let matches = join("is_true", vec![self.pattern(value, &guarded.pat)?])?;
                join("and", vec![matches, self.condition(&guarded.guard)?])
            }
            _ => Err(Error::new_spanned(
                pattern,
                "a pattern is a literal, a range, `None` or `_`: write other tests as `_ if test`",
            )),
        }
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

impl Operand {
    fn typed(self, context: Context) -> Result<Expr> {
        match self {
            Operand::Typed(expr) => Ok(expr),
            Operand::Literal(literal) => literal.typed(context),
        }
    }
}

fn convert(value: Operand, to: DataType, options: Options, span: Span) -> Result<Expr> {
    let value = value.typed(Context::Beside(to))?;
    let from = spelling(value.data_type());
    value.cast(to, options).map_err(|_| {
        let casts =
            "among numbers and bool, among dates and timestamps, or between String and Binary";
        Error::new(span, format!("{from} does not cast to {}: cast {casts}", spelling(to)))
    })
}

/// Gives each literal the type of the operands beside it, where it can take it.
fn typed(name: &str, operands: Vec<Operand>) -> Result<Vec<Expr>> {
    let count = operands.len();
    let is_condition =
        |position: usize| name == "case" && position.is_multiple_of(2) && position + 1 < count;
    let values = || operands.iter().enumerate().filter(|(position, _)| !is_condition(*position));
    let fixed = values().filter_map(|(_, operand)| match operand {
        Operand::Typed(expr) => Some(expr.data_type()),
        Operand::Literal(_) => None,
    });
    let own = values().filter_map(|(_, operand)| operand.clone().typed(Context::Alone).ok());
    let common = |a, b| common_type(a, b).unwrap_or(a);
    let adopts = |number: DataType| {
        UNIFYING.contains(&name) || ARITHMETIC.contains(&name) && !number.is_decimal()
    };
    let context = match fixed.reduce(common) {
        Some(number) if number.is_numeric() && !adopts(number) => Context::Null(number),
        Some(other) => Context::Beside(other),
        None => {
            own.map(|expr| expr.data_type()).reduce(common).map_or(Context::Alone, Context::Null)
        }
    };
    all(operands.into_iter().map(|operand| operand.typed(context)))
}

fn apply(name: &str, operands: Vec<Operand>, options: Options, span: Span) -> Result<Expr> {
    let args = typed(name, operands)?;
    let types: Vec<DataType> = args.iter().map(Expr::data_type).collect();
    let called = match (name, &types[..]) {
        ("subtract", [DataType::Date, DataType::Date]) => Expr::call("days_between", args, options),
        ("add", [DataType::Date, days]) | ("subtract", [DataType::Date, days])
            if days.is_integer() =>
        {
            shift_date(&args, name == "subtract", options)
        }
        _ => coerce(name, args, options),
    };
    called.map_err(|error| {
        let mut spelt: Vec<String> = types.iter().map(|&each| spelling(each)).collect();
        let mismatched = types.iter().any(|&each| common_type(types[0], each).is_none());
        let summary = Function::named(name).map_or("", Function::summary);
        spelt.truncate(8);
        let types = spelt.join(", ");
        Error::new(
            span,
            match error {
                fusion_core::Error::Invalid(_) if mismatched => {
                    format!("{error}: convert one with `as`")
                }
                fusion_core::Error::Unsupported(what) if what.starts_with(name) => {
                    format!("`{name}` does not take ({types}). {summary}")
                }
                _ => error.to_string(),
            },
        )
    })
}

fn shift_date(args: &[Expr], backwards: bool, options: Options) -> fusion_core::Result<Expr> {
    let mut days = args[1].clone().cast(DataType::Int32, options)?;
    if backwards {
        // Dates wrap in every mode.
        days = Expr::call("negate", vec![days], Options::LEGACY)?;
    }
    Expr::call("add_days", vec![args[0].clone(), days], options)
}
