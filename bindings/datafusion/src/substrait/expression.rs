//! Expressions.

use super::{Scope, Writer, field, types};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{ScalarValue, not_impl_err};
use datafusion::error::Result;
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::expr::{
    AggregateFunctionParams, Case, Like, NullTreatment, Sort, WindowFunction, WindowFunctionParams,
};
use datafusion::logical_expr::{
    AggregateUDF, BinaryExpr, Expr, ExprSchemable, Operator, ScalarUDF, WindowFrameBound,
    WindowFrameUnits, WindowFunctionDefinition, WindowUDF,
};
use serde_json::{Value, json};
use std::sync::{Arc, LazyLock};

// A user's function may have the name of one of these.
static SCALARS: LazyLock<Vec<Arc<ScalarUDF>>> =
    LazyLock::new(SessionStateDefaults::default_scalar_functions);
static AGGREGATES: LazyLock<Vec<Arc<AggregateUDF>>> =
    LazyLock::new(SessionStateDefaults::default_aggregate_functions);
static WINDOWS: LazyLock<Vec<Arc<WindowUDF>>> =
    LazyLock::new(SessionStateDefaults::default_window_functions);

fn built_in<'a, F: PartialEq>(all: &[F], function: &F, name: &'a str) -> Result<&'a str> {
    if all.contains(function) { Ok(name) } else { not_impl_err!("the user's function {name:?}") }
}

impl Writer {
    pub(super) fn all<'e>(
        &mut self,
        list: impl IntoIterator<Item = &'e Expr>,
        scope: Scope,
    ) -> Result<Vec<Value>> {
        list.into_iter().map(|item| self.expression(item, scope)).collect()
    }

    /// The fields that scalar, aggregate and window calls share.
    pub(super) fn call(&mut self, name: &str, values: Vec<Value>, result: Option<Value>) -> Value {
        let anchor = self.functions.iter().position(|known| known == name).unwrap_or_else(|| {
            self.functions.push(name.into());
            self.functions.len() - 1
        });
        let arguments = values.into_iter().map(|value| Value::from_iter([("value", value)]));
        let parts = [("arguments", Value::from_iter(arguments)), ("outputType", result.into())];
        Value::from_iter(parts.into_iter().chain([("functionReference", anchor.into())]))
    }

    /// Calls a function that gives a boolean.
    pub(super) fn test(&mut self, name: &str, values: Vec<Value>) -> Value {
        Value::from_iter([("scalarFunction", self.call(name, values, None))])
    }

    /// The call `of` the function `name`, with the result type that DataFusion gives it.
    fn typed<'e>(
        &mut self,
        name: &str,
        args: impl IntoIterator<Item = &'e Expr>,
        of: &Expr,
        scope: Scope,
    ) -> Result<Value> {
        let values = self.all(args, scope)?;
        Ok(self.call(name, values, Some(types::of(&of.get_type(scope.0)?)?)))
    }

    pub(super) fn expression(&mut self, of: &Expr, scope: Scope) -> Result<Value> {
        self.nested(|writer| writer.any(of, scope))
    }

    fn any(&mut self, of: &Expr, scope: Scope) -> Result<Value> {
        let (name, args): (&str, Vec<&Expr>) = match of {
            Expr::Alias(alias) => return self.expression(&alias.expr, scope),
            Expr::Column(column) => return Ok(field(scope.1 + scope.0.index_of_column(column)?)),
            Expr::Literal(value, _) => return Ok(json!({"literal": types::literal(value)?})),
            Expr::Case(case) => return self.case(case, scope),
            Expr::Cast(cast) => return self.cast(&cast.expr, of, "THROW_EXCEPTION", scope),
            Expr::TryCast(cast) => return self.cast(&cast.expr, of, "RETURN_NULL", scope),
            Expr::WindowFunction(call) => return self.window(call, of, scope),
            Expr::ScalarSubquery(own) => {
                return Ok(
                    json!({"subquery": {"scalar": {"input": self.relation(&own.subquery)?}}}),
                );
            }
            Expr::InList(own) => {
                let (value, list) =
                    (self.expression(&own.expr, scope)?, self.all(&own.list, scope)?);
                return Ok(self.negated_if(
                    own.negated,
                    json!({"singularOrList": {"value": value, "options": list}}),
                ));
            }
            Expr::Between(own) => {
                let values = self.all([&*own.expr, &own.low, &own.high], scope)?;
                let within = self.test("between", values);
                return Ok(self.negated_if(own.negated, within));
            }
            Expr::Like(Like {
                negated,
                expr,
                pattern,
                escape_char: None | Some('\\'),
                case_insensitive,
            }) => {
                let values = self.all([&**expr, pattern], scope)?;
                let like = self.test(if *case_insensitive { "ilike" } else { "like" }, values);
                return Ok(self.negated_if(*negated, like));
            }
            Expr::BinaryExpr(own) => (operator(own.op)?, operands(own)),
            Expr::Not(value) => ("not", vec![value]),
            Expr::Negative(value) => ("negate", vec![value]),
            Expr::IsNull(value) | Expr::IsUnknown(value) => ("is_null", vec![value]),
            Expr::IsNotNull(value) | Expr::IsNotUnknown(value) => ("is_not_null", vec![value]),
            Expr::IsTrue(value) => ("is_true", vec![value]),
            Expr::IsFalse(value) => ("is_false", vec![value]),
            Expr::IsNotTrue(value) => ("is_not_true", vec![value]),
            Expr::IsNotFalse(value) => ("is_not_false", vec![value]),
            Expr::ScalarFunction(call) => match built_in(&SCALARS, &call.func, call.name())? {
                "log" => ("logb", call.args.iter().rev().collect()),
                name => (name, call.args.iter().collect()),
            },
            other => return not_impl_err!("the expression {}", other.variant_name()),
        };
        if matches!(name, "and" | "or") {
            let values = self.all(args, scope)?;
            return Ok(self.test(name, values));
        }
        Ok(Value::from_iter([("scalarFunction", self.typed(name, args, of, scope)?)]))
    }

    fn negated_if(&mut self, negated: bool, test: Value) -> Value {
        if negated { self.test("not", vec![test]) } else { test }
    }

    fn case(&mut self, case: &Case, scope: Scope) -> Result<Value> {
        let mut clauses: Vec<Value> = Vec::new();
        for subject in self.all(case.expr.as_deref(), scope)? {
            clauses.push(json!({"if": subject}));
        }
        for (test, value) in &case.when_then_expr {
            clauses.push(json!({"if": self.expression(test, scope)?, "then": self.expression(value, scope)?}));
        }
        Ok(
            json!({"ifThen": {"ifs": clauses, "else": self.all(case.else_expr.as_deref(), scope)?.pop()}}),
        )
    }

    fn cast(&mut self, value: &Expr, of: &Expr, failure: &str, scope: Scope) -> Result<Value> {
        let (from, to) = (value.get_type(scope.0)?, of.get_type(scope.0)?);
        let (plain_from, plain_to) = (types::plain(&from), types::plain(&to));
        // Fusion reads fewer forms of a time, prints no zone, and cuts no digits before 1970.
        let is_unlike = match (plain_from, plain_to) {
            (DataType::Timestamp(from, _), DataType::Timestamp(to, _)) => {
                to < from.min(&TimeUnit::Microsecond)
            }
            (DataType::Timestamp(_, Some(_)), to) => to.is_string(),
            (from, to) => from.is_string() && to.is_temporal(),
        };
        if is_unlike {
            return not_impl_err!("a cast of {from} to {to}");
        }
        Ok(json!({"cast": {
            "type": types::of(&to)?,
            "input": self.expression(value, scope)?,
            "failureBehavior": format!("FAILURE_BEHAVIOR_{failure}"),
        }}))
    }

    pub(super) fn sorts(&mut self, keys: &[Sort], scope: Scope) -> Result<Value> {
        let key = |Sort { expr, asc, nulls_first }: &Sort| {
            let way = if *asc { "ASC" } else { "DESC" };
            let nulls = if *nulls_first { "FIRST" } else { "LAST" };
            let direction = format!("SORT_DIRECTION_{way}_NULLS_{nulls}");
            Ok(json!({"expr": self.expression(expr, scope)?, "direction": direction}))
        };
        keys.iter().map(key).collect()
    }

    pub(super) fn measure(&mut self, of: &Expr, scope: Scope) -> Result<Value> {
        let function = match of {
            Expr::Alias(alias) => return self.measure(&alias.expr, scope),
            Expr::AggregateFunction(function) => function,
            other => return not_impl_err!("the measure {other}"),
        };
        let name = built_in(&AGGREGATES, &function.func, function.func.name())?;
        let AggregateFunctionParams { args, distinct, filter, order_by, null_treatment } =
            &function.params;
        if !order_by.is_empty() || null_treatment.is_some() {
            return not_impl_err!("{name} with ORDER BY or a treatment of NULLs");
        }
        // Fusion fails on a negative one that needs rounding.
        if name == "median" && of.get_type(scope.0)?.is_decimal() {
            return not_impl_err!("the median of decimals");
        }
        let mut call = self.typed(name, args, of, scope)?;
        call["invocation"] = distinct.then_some("AGGREGATION_INVOCATION_DISTINCT").into();
        Ok(json!({"measure": call, "filter": self.all(filter.as_deref(), scope)?.pop()}))
    }

    fn window(&mut self, function: &WindowFunction, of: &Expr, scope: Scope) -> Result<Value> {
        let name = match &function.fun {
            WindowFunctionDefinition::AggregateUDF(own) => built_in(&AGGREGATES, own, own.name()),
            WindowFunctionDefinition::WindowUDF(own) => built_in(&WINDOWS, own, own.name()),
        }?;
        let WindowFunctionParams {
            args,
            partition_by,
            order_by,
            window_frame,
            filter,
            null_treatment,
            distinct,
        } = &function.params;
        if *distinct || filter.is_some() || *null_treatment == Some(NullTreatment::IgnoreNulls) {
            return not_impl_err!("{name} over a window with DISTINCT, FILTER or IGNORE NULLS");
        }
        let mut call = self.typed(name, args, of, scope)?;
        call["partitions"] = self.all(partition_by, scope)?.into();
        call["sorts"] = self.sorts(order_by, scope)?;
        call["lowerBound"] = bound(&window_frame.start_bound)?;
        call["upperBound"] = bound(&window_frame.end_bound)?;
        call["boundsType"] = match window_frame.units {
            WindowFrameUnits::Rows => "BOUNDS_TYPE_ROWS".into(),
            WindowFrameUnits::Range => "BOUNDS_TYPE_RANGE".into(),
            WindowFrameUnits::Groups => return not_impl_err!("a frame of GROUPS"),
        };
        Ok(json!({"windowFunction": call}))
    }
}

fn bound(of: &WindowFrameBound) -> Result<Value> {
    let offset = |distance: &ScalarValue| match distance.data_type().is_integer() {
        true => Ok(json!({"offset": distance.to_string()})),
        false => not_impl_err!("a frame's distance of {}", distance.data_type()),
    };
    Ok(match of {
        _ if of.is_unbounded() => json!({"unbounded": {}}),
        WindowFrameBound::CurrentRow => json!({"currentRow": {}}),
        WindowFrameBound::Preceding(distance) => json!({"preceding": offset(distance)?}),
        WindowFrameBound::Following(distance) => json!({"following": offset(distance)?}),
    })
}

/// Those of a chain of ANDs or ORs are taken together, however long it is.
fn operands(top: &BinaryExpr) -> Vec<&Expr> {
    let (mut found, mut unvisited) = (Vec::new(), vec![&*top.right, &*top.left]);
    while let Some(next) = unvisited.pop() {
        match next {
            Expr::BinaryExpr(link) if link.op == top.op && top.op.is_logic_operator() => {
                unvisited.extend([&*link.right, &*link.left]);
            }
            other => found.push(other),
        }
    }
    found
}

fn operator(of: Operator) -> Result<&'static str> {
    Ok(match of {
        Operator::Eq => "equal",
        Operator::NotEq => "not_equal",
        Operator::Lt => "lt",
        Operator::LtEq => "lte",
        Operator::Gt => "gt",
        Operator::GtEq => "gte",
        Operator::IsDistinctFrom => "is_distinct_from",
        Operator::IsNotDistinctFrom => "is_not_distinct_from",
        Operator::Plus => "add",
        Operator::Minus => "subtract",
        Operator::Multiply => "multiply",
        Operator::Divide => "divide",
        Operator::Modulo => "modulus",
        Operator::And => "and",
        Operator::Or => "or",
        Operator::RegexMatch => "regex_match",
        Operator::RegexIMatch => "regex_imatch",
        Operator::RegexNotMatch => "regex_not_match",
        Operator::RegexNotIMatch => "regex_not_imatch",
        Operator::BitwiseAnd => "bitwise_and",
        Operator::BitwiseOr => "bitwise_or",
        Operator::BitwiseXor => "bitwise_xor",
        Operator::BitwiseShiftLeft => "bitwise_shift_left",
        Operator::BitwiseShiftRight => "bitwise_shift_right",
        Operator::StringConcat => "str_concat",
        other => return not_impl_err!("the operator {other}"),
    })
}
