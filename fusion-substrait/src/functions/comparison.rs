//! Comparisons and logic.

use super::{Found, Standard, call, null_if_any};
use fusion_core::{DataType, Expr, Result, Scalar};

impl Standard<'_> {
    pub(super) fn comparison(&self) -> Found {
        let not = |value: Result<Expr>| call("not", &[&value?]);
        let result = match (self.name, self.values) {
            ("and" | "or" | "not" | "coalesce" | "is_null" | "is_not_null" | "is_true", _) => {
                self.renamed(self.name)
            }
            ("equal" | "not_equal", [a, b]) => self.compare(self.name, a, b),
            ("lt", [a, b]) => self.compare("less", a, b),
            ("lte", [a, b]) => self.compare("less_or_equal", a, b),
            ("gt", [a, b]) => self.compare("greater", a, b),
            ("gte", [a, b]) => self.compare("greater_or_equal", a, b),
            ("is_not_distinct_from", [a, b]) => self.compare("not_distinct", a, b),
            ("is_distinct_from", [a, b]) => not(self.compare("not_distinct", a, b)),
            ("between", [a, low, high]) => call(
                "and",
                &[
                    &self.compare("greater_or_equal", a, low)?,
                    &self.compare("less_or_equal", a, high)?,
                ],
            ),
            ("and_not", [a, b]) => call("and", &[a, &call("not", &[b])?]),
            ("xor", [a, b]) if a.data_type() == DataType::Boolean => call("not_equal", &[a, b]),
            ("is_not_true", [a]) => not(call("is_true", &[a])),
            ("is_false", [a]) => call("is_true", &[&call("not", &[a])?]),
            ("is_not_false", [a]) => not(call("is_true", &[&call("not", &[a])?])),
            ("is_unknown", [a]) => call("is_null", &[a]),
            ("is_not_unknown", [a]) => call("is_not_null", &[a]),
            ("nullif", [a, b]) => {
                call("case", &[&self.compare("equal", a, b)?, &Expr::null(a.data_type()), a])
            }
            ("least_skip_null", _) => self.extreme("least"),
            ("greatest_skip_null", _) => self.extreme("greatest"),
            ("least" | "greatest", _) if self.producer.extremes_skip_nulls() => {
                self.extreme(self.name)
            }
            ("least" | "greatest", all) => null_if_any(all, self.extreme(self.name)?),
            _ => return Ok(None),
        };
        result.map(Some)
    }

    fn orders_totally(&self, values: &[&Expr]) -> bool {
        values.first().is_some_and(|first| {
            self.producer.orders_totally(first.data_type())
                && values.iter().all(|value| value.data_type() == first.data_type())
        })
    }

    fn compare(&self, name: &str, a: &Expr, b: &Expr) -> Result<Expr> {
        let is_number =
            |value: &Expr| matches!(value.as_literal(), Some(Scalar::Float(x)) if !x.is_nan());
        // No NaN equals a number, whatever its sign.
        let is_plain = matches!(name, "equal" | "not_equal" | "not_distinct")
            && (is_number(a) || is_number(b));
        if is_plain || !self.orders_totally(&[a, b]) {
            return self.call(name, &[a, b]);
        }
        let [a, b] = [a, b].map(|value| call("float_order", &[value, &Expr::boolean(true)]));
        call(name, &[&a?, &b?])
    }

    fn extreme(&self, name: &str) -> Result<Expr> {
        if !self.orders_totally(&self.values.iter().collect::<Vec<_>>()) {
            return self.renamed(name);
        }
        let places = self.values.iter().map(|value| self.producer.sort_key(value.clone()));
        let place = Expr::call(name, places.collect::<Result<_>>()?, self.options)?;
        call("float_at_order", &[&place])
    }
}
