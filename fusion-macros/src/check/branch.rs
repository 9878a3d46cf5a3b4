//! `if` and `match`.

use super::expr::Scope;
use super::operand::{Operand, apply};
use super::syntax::block_value;
use super::{At, all};
use fusion_core::Expr;
use syn::spanned::Spanned;
use syn::{Error, Expr as Syntax, Pat, RangeLimits, Result};

impl Scope<'_> {
    pub fn conditional(&self, first: &syn::ExprIf) -> Result<Expr> {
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
        apply("case", args, self.options(), first.if_token.span)
    }

    pub fn matching(&self, matching: &syn::ExprMatch) -> Result<Expr> {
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
        apply("case", args, self.options(), span)
    }

    /// Whether `value` matches.
    fn pattern(&self, value: &Operand, pattern: &Pat) -> Result<Expr> {
        let span = pattern.span();
        let test = |name, others: Vec<Operand>| {
            apply(name, [vec![value.clone()], others].concat(), self.options(), span)
        };
        let literal = |pattern: &Pat| match pattern {
            Pat::Lit(literal) => Some(Syntax::Lit(literal.clone())),
            _ => None,
        };
        let join = |name, tests: Vec<Expr>| Expr::call(name, tests, self.options()).at(span);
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
}
