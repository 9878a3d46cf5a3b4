//! Windows in the standard's form, over rows that are not sorted.

use crate::build::{convert, field, function, int, plan, read};
use crate::{data, run};
use serde_json::{Value, json};

fn window(functions: &[Value], keys: usize) -> Value {
    let key = json!({"expr": field(0), "direction": "SORT_DIRECTION_DESC_NULLS_LAST"});
    let window = json!({"window": {
        "input": {"fetch": {"input": read(), "count": "30"}},
        "partitionExpressions": [field(1)],
        "sorts": vec![key; keys],
        "windowFunctions": functions,
    }});
    plan(window, &vec!["x"; 2 + functions.len()])
}

fn framed(name: &str, unit: &str, lower: Value, upper: Value) -> Value {
    let unit = format!("BOUNDS_TYPE_{unit}");
    function(
        name,
        &[field(0)],
        json!({"boundsType": unit, "lowerBound": lower, "upperBound": upper}),
    )
}

fn preceding(offset: i64) -> Value {
    json!({"preceding": {"offset": offset}})
}

#[test]
fn functions_give_duckdbs_answers() {
    let following = || json!({"following": {"offsetExpr": int(1)}});
    let functions = [
        function("rank", &[], json!({})),
        function("cume_dist", &[], json!({})),
        framed("sum", "RANGE", preceding(1), json!({"currentRow": {}})),
        framed("count", "RANGE", following(), Value::Null),
        function("lag", &[field(0), int(3), int(9)], json!({})),
        framed("avg", "ROWS", preceding(2), following()),
    ];
    let expected = std::fs::read_to_string(data("windows.txt")).unwrap();
    let found = run(&convert(&window(&functions, 1)).unwrap()).unwrap();
    let mut found: Vec<&str> = found.lines().collect();
    let mut expected: Vec<&str> = expected.lines().collect();
    found.sort_unstable();
    expected.sort_unstable();
    assert_eq!(found, expected);
}

#[test]
fn a_bad_window_is_refused_by_its_cause() {
    for (call, keys, cause) in [
        (function("ntile", &[int(0)], json!({})), 1, "at least one bucket"),
        (function("lag", &[field(0), field(0)], json!({})), 1, "not a literal"),
        (function("factorial", &[field(0)], json!({})), 1, "window function \"factorial\""),
        (framed("sum", "RANGE", preceding(1), Value::Null), 2, "exactly one order key"),
        (framed("sum", "RANGE", preceding(i64::MAX), Value::Null), 1, "does not fit i32"),
        (framed("sum", "UNSPECIFIED", preceding(1), Value::Null), 1, "no bounds_type"),
    ] {
        let error = convert(&window(&[call], keys)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_distance_over_floats_in_datafusions_order_is_refused() {
    let mut plan = window(&[framed("sum", "RANGE", preceding(1), Value::Null)], 1);
    plan["relations"][0]["root"]["input"]["window"]["sorts"][0]["expr"] =
        json!({"cast": {"input": field(0), "type": {"fp64": {}}}});
    assert!(convert(&plan).is_ok());
    plan["version"] = json!({"producer": "datafusion"});
    let error = convert(&plan).unwrap_err().to_string();
    assert!(error.contains("RANGE frame with a distance over floats"), "{error}");
}
