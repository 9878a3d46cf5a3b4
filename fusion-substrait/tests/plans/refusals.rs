//! What is not read is refused by name.

use crate::build::*;
use fusion::{Query, Result};
use fusion_substrait::{MAX_NESTING, MAX_PLAN_BYTES, from_bytes, from_json};
use serde_json::json;

#[track_caller]
fn refused(result: Result<Query>, expected: &str) {
    let message = result.map(drop).unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn expressions() {
    for (expression, expected) in [
        (json!({"subquery": {"setComparison": {}}}), "not supported: Subquery.set_comparison"),
        (json!({"literal": {"i32": 1, "colour": "red"}}), "unknown field \"colour\" of Literal"),
        (json!({"literal": {"i32": 1, "i64": 1}}), "Literal.i32 stands beside i64"),
        (json!({"literal": {"i8": 300}}), "300 does not fit i8"),
        (json!({"literal": {"i32": 1, "typeVariationReference": 1}}), "type variation 1"),
        (json!({"scalarFunction": {"functionReference": 99}}), "anchor 99"),
        (json!({"cast": {"input": field(1), "type": {"varchar": {"length": 1}}}}), "length 1"),
        (call("factorial", &[field(0)]), "\"factorial\""),
        (call("add", &[field(0), field(1)]), "cannot combine i32 with string"),
        (
            call_with("add", &[int(1), int(1)], "overflow", &["SATURATE"]),
            "overflow = [\"SATURATE\"]",
        ),
        (call_with("add", &[int(1), int(1)], "mood", &["GLAD"]), "option mood"),
        (field(2), "field 2 of an input with 2"),
    ] {
        refused(convert(&select(expression)), expected);
    }
}

#[test]
fn relations_and_extensions() {
    let of = |relation| convert(&plan(relation, &["x"]));
    refused(of(json!({"write": {}})), "Rel.write");
    refused(of(read()), "1 names for 2 columns");
    let enhanced = json!({"input": read(), "advancedExtension": {"enhancement": {"@type": "x"}}});
    refused(of(json!({"filter": enhanced})), "AdvancedExtension.enhancement");

    let mut foreign = select(call("add", &[int(1), int(1)]));
    foreign["extensionUrns"][0]["urn"] = json!("extension:com.example:maths");
    refused(convert(&foreign), "\"add\" of the extension \"extension:com.example:maths\"");
}

#[test]
fn a_column_of_another_type_is_refused_only_when_it_is_used() {
    let nested = json!({"list": {"type": {"struct": {"types": [{"uuid": {}}]}}}});
    let reading = |position: usize| {
        let mut table = read();
        table["read"]["baseSchema"] = json!({"names": ["items", "inner", "maybe"], "struct": {"types": [nested, {"i32": {}}]}});
        table["read"]["projection"] = json!({"select": {"structItems": [{"field": position}]}});
        convert(&plan(table, &["x"]))
    };
    assert!(crate::run(&reading(1).unwrap()).unwrap().starts_with("-1\n0\n"));
    refused(reading(0), "the type uuid, in column \"items\"");
}

#[test]
fn binary_fields() {
    // Plan.relations { rel { write {} } }, and then field 63 of Plan.
    refused(from_bytes(&[0x1a, 5, 0x0a, 3, 0x9a, 0x01, 0]), "Rel.write");
    refused(from_bytes(&[0xf8, 0x03, 1]), "unknown field 63 of Plan");
    refused(from_bytes(&[0x1a, 9, 0]), "cut short");
    refused(from_bytes(&[]), "no relation");
    refused(from_json("{} {}"), "not JSON");
}

#[test]
fn size_and_nesting() {
    refused(from_bytes(&vec![0; MAX_PLAN_BYTES + 1]), "more than");
    refused(from_json(&"[".repeat(1_000_000)), "nest more than");
    let nested = |opening: &str, inner: &str, levels: usize| {
        format!("{}{inner}{}", opening.repeat(levels), "}}".repeat(levels))
    };
    let casts = nested(r#"{"cast":{"type":{"i32":{}},"input":"#, "{}", MAX_NESTING / 2);
    refused(
        from_json(
            &select(json!(0))
                .to_string()
                .replace("\"expressions\":[0]", &format!("\"expressions\":[{casts}]")),
        ),
        "nest more than",
    );
    let sorts = nested(r#"{"sort":{"input":"#, "{}", MAX_NESTING / 2);
    refused(from_json(&format!(r#"{{"relations":[{{"rel":{sorts}}}]}}"#)), "nest more than");
}

#[test]
fn rounding_to_the_least_number_of_places_is_refused() {
    let places = json!({"literal": {"i64": i64::MIN.to_string()}});
    let error = convert(&select(call("round", &[field(0), places]))).unwrap_err().to_string();
    assert!(error.contains("places"), "{error}");
}
