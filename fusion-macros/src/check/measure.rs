//! The columns of an `aggregate` stage.

use super::expr::Scope;
use super::syntax::Invocation;
use super::{all, unknown};
use crate::parse::{Named, spelling};
use fusion_core::AggregateFunction::{self, *};
use fusion_core::{DataType, Expr, MAX_PRECISION, Measure};
use syn::{Error, Result};

/// Each function's name, and the name of the form that merges its buffers.
const FUNCTIONS: &[(AggregateFunction, [&str; 2])] = &[
    (Count, ["count", "merge_count"]),
    (Sum, ["sum", "merge_sum"]),
    (Avg, ["avg", "merge_avg"]),
    (Min, ["min", "merge_min"]),
    (Max, ["max", "merge_max"]),
    (VarPop, ["var_pop", "merge_var_pop"]),
    (VarSamp, ["var_samp", "merge_var_samp"]),
    (StddevPop, ["stddev_pop", "merge_stddev_pop"]),
    (StddevSamp, ["stddev_samp", "merge_stddev_samp"]),
];

/// The function of a name, and whether the name is its merging form.
pub fn function_named(name: &str) -> Option<(AggregateFunction, bool)> {
    let found = FUNCTIONS.iter().find(|(_, names)| names.contains(&name));
    found.map(|&(function, [_, merging])| (function, name == merging))
}

pub fn check(column: &Named, scope: &Scope) -> Result<Measure> {
    match &column.value {
        Some(value) => measure(&column.name.text, value, scope),
        None => Err(Error::new(column.name.span, "move this to `group by`, or aggregate it")),
    }
}

pub fn measure(column: &str, syntax: &syn::Expr, scope: &Scope) -> Result<Measure> {
    let Some(call) = Invocation::of(syntax) else {
        let remedy = "expected one call such as `sum(x)`: compute with it in a later stage";
        return Err(Error::new_spanned(syntax, remedy));
    };
    let ((name, options), span) = (call.function(scope.options()), call.name.span);
    match (name, &call.args[..]) {
        ("partial", [inner]) => return Ok(measure(column, inner, scope)?.partial()),
        ("filter", [inner, condition]) => {
            let inner = measure(column, inner, scope)?;
            return match inner.condition() {
                None => Ok(inner.filter(scope.condition(condition)?)),
                Some(_) => Err(Error::new(span, "join the conditions with `&&` in one `filter`")),
            };
        }
        _ => {}
    }
    let names = FUNCTIONS.iter().flat_map(|(_, names)| *names);
    let (function, merges) =
        function_named(name).ok_or_else(|| unknown("aggregate function", &call.name, names))?;
    let args = all(call.args.iter().map(|arg| scope.value(arg)))?;
    let types: Vec<String> = args.iter().map(|arg| spelling(arg.data_type())).collect();
    let refuse = |remedy| {
        Error::new(span, format!("`{name}` does not take ({}): {remedy}", types.join(", ")))
    };
    match (merges, call.result()?) {
        (false, None) => Measure::new(column, function, args, options).map_err(|_| {
            refuse(if matches!(function, Min | Max) {
                "give it one value"
            } else {
                "give it one number"
            })
        }),
        (false, Some(_)) => Err(Error::new(span, "remove the type, and cast in a later stage")),
        (true, chosen) => {
            let result = chosen.or_else(|| merged_type(function, &args)).ok_or_else(|| {
                Error::new(span, format!("say what it gives, as in `{name}::<Decimal<38, 6>>(..)`"))
            })?;
            Measure::merge(column, function, args, result, options)
                .map_err(|_| refuse("give it all the columns of its `partial()`, in order"))
        }
    }
}

/// The result type of the measure that wrote a buffer, where the buffer tells.
fn merged_type(function: AggregateFunction, buffer: &[Expr]) -> Option<DataType> {
    match (function, buffer.first().map_or(DataType::Int64, Expr::data_type)) {
        // The sum has ten digits more than the input and the mean four, unless they were capped.
        (Avg, DataType::Decimal { precision, scale }) if precision < MAX_PRECISION => {
            DataType::decimal(i64::from(precision) - 6, scale + 4).ok()
        }
        (Avg, DataType::Decimal { .. }) => None,
        (_, running) => Some(running),
    }
}
