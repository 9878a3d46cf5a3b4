//! Writes JSON plans briefly.

use fusion::{Query, Result};
use serde_json::{Value, json};

/// A function's anchor is its position. Those with a capital letter are under Fusion's URN.
const FUNCTIONS: &[&str] = &[
    "add",
    "divide",
    "modulus",
    "or",
    "equal",
    "least",
    "like",
    "is_nan",
    "extract",
    "between",
    "sum",
    "sum0",
    "avg",
    "count",
    "factorial",
    "Add",
    "Quotient",
    "Sum",
    "rank",
    "cume_dist",
    "lag",
    "ntile",
    "round",
];

fn anchor(function: &str) -> usize {
    FUNCTIONS.iter().position(|name| *name == function).unwrap()
}

pub fn plan(relation: Value, names: &[&str]) -> Value {
    let declare = |name: &&str| {
        let (lower, own) = (name.to_lowercase(), name.starts_with(char::is_uppercase));
        json!({"extensionFunction": {"functionAnchor": anchor(name), "name": lower, "extensionUrnReference": 1 + u8::from(own)}})
    };
    json!({
        "extensionUrns": [
            {"extensionUrnAnchor": 1, "urn": "extension:io.substrait:functions_arithmetic"},
            {"extensionUrnAnchor": 2, "urn": fusion_substrait::EXTENSION_URN},
        ],
        "extensions": FUNCTIONS.iter().map(declare).collect::<Vec<_>>(),
        "relations": [{"root": {"input": relation, "names": names}}],
    })
}

pub fn convert(plan: &Value) -> Result<Query> {
    fusion_substrait::from_json(&plan.to_string())
}

/// Reads `maybe`, which is -1, 0, 1, 2 and NULL in turn, and `l_linestatus`.
pub fn read() -> Value {
    json!({"read": {
        "namedTable": {"names": ["lineitem"]},
        "baseSchema": {"names": ["maybe", "l_linestatus"], "struct": {"types": [{"i32": {}}, {"string": {}}]}},
    }})
}

/// The plan of one expression over the first five rows.
pub fn select(expression: Value) -> Value {
    let rows = json!({"fetch": {"input": read(), "count": "5"}});
    let emit = json!({"emit": {"outputMapping": [2]}});
    plan(json!({"project": {"common": emit, "input": rows, "expressions": [expression]}}), &["x"])
}

pub fn field(position: usize) -> Value {
    json!({"selection": {"directReference": {"structField": {"field": position}}, "rootReference": {}}})
}

pub fn int(value: i32) -> Value {
    json!({"literal": {"i32": value}})
}

/// A `ScalarFunction` or `AggregateFunction`, with `more` fields. A string is an enum argument.
pub fn function(name: &str, arguments: &[Value], mut more: Value) -> Value {
    let wrap = |value: &Value| {
        if value.is_string() { json!({"enum": value}) } else { json!({"value": value}) }
    };
    more["functionReference"] = anchor(name).into();
    more["arguments"] = arguments.iter().map(wrap).collect();
    more
}

pub fn call(name: &str, arguments: &[Value]) -> Value {
    json!({"scalarFunction": function(name, arguments, json!({}))})
}

pub fn call_with(name: &str, arguments: &[Value], option: &str, preference: &[&str]) -> Value {
    let options = json!({"options": [{"name": option, "preference": preference}]});
    json!({"scalarFunction": function(name, arguments, options)})
}
