//! Joins, subqueries, grouping sets and set operations.

use crate::build::*;
use crate::{data, run};
use fusion::Error;
use serde_json::{Value, json};
use std::fs;

fn lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn datafusions_relations_give_duckdbs_answers() {
    let files = fs::read_dir(data("relations")).unwrap().map(|entry| entry.unwrap().path());
    let plans: Vec<_> = files.filter(|path| path.extension().unwrap() == "pb").collect();
    assert!(plans.len() > 10);
    for path in plans {
        let actual =
            fusion_substrait::from_bytes(&fs::read(&path).unwrap()).and_then(|own| run(&own));
        let actual = actual.unwrap_or_else(|error| panic!("{path:?}: {error}"));
        let expected = fs::read_to_string(path.with_extension("txt")).unwrap();
        assert_eq!(lines(&actual), lines(&expected), "{path:?}");
    }
}

fn integers(values: &[Option<i32>]) -> Value {
    let literal =
        |value: &Option<i32>| value.map_or(json!({"null": {"i32": {}}}), |own| json!({"i32": own}));
    let rows: Vec<_> = values.iter().map(|value| json!({"fields": [literal(value)]})).collect();
    let schema = json!({"names": ["n"], "struct": {"types": [{"i32": {}}]}});
    json!({"read": {"baseSchema": schema, "virtualTable": {"values": rows}}})
}

/// The values of a subquery for -1, 0, 1, 2 and NULL.
fn beside_rows(subquery: Value) -> Result<String, Error> {
    Ok(run(&convert(&select(json!({"subquery": subquery})))?)?.trim().replace('\n', " "))
}

#[test]
fn in_is_unknown_where_sql_says_so() {
    let among =
        |values| json!({"inPredicate": {"needles": [field(0)], "haystack": integers(values)}});
    let counted = |values| {
        let text = beside_rows(among(values)).unwrap();
        ["1", "0", "null"].map(|truth| text.split(' ').filter(|own| *own == truth).count())
    };
    assert_eq!(counted(&[Some(1), Some(1)]), [1, 3, 1]);
    assert_eq!(counted(&[Some(1), None]), [1, 0, 4]);
    assert_eq!(counted(&[]), [0, 5, 0]);
}

#[test]
fn a_scalar_subquery_has_at_most_one_row() {
    let scalar = |values| beside_rows(json!({"scalar": {"input": integers(values)}}));
    assert_eq!(scalar(&[Some(7)]).unwrap(), "7 7 7 7 7");
    assert_eq!(scalar(&[]).unwrap(), "null null null null null");
    assert!(scalar(&[Some(7), Some(7)]).unwrap_err().to_string().contains("more than one row"));
}

#[test]
fn exists_is_read_unless_it_is_correlated() {
    let exists = |rows| beside_rows(json!({"setPredicate": {"predicateOp": 1, "tuples": rows}}));
    assert_eq!(exists(integers(&[None])).unwrap(), "1 1 1 1 1");
    assert_eq!(exists(integers(&[])).unwrap(), "0 0 0 0 0");
    let mut outer = field(0);
    outer["selection"]["rootReference"].take();
    outer["selection"]["outerReference"] = json!({"stepsOut": 1});
    let condition = call("equal", &[field(0), outer]);
    let refusal = exists(json!({"filter": {"input": read(), "condition": condition}}));
    assert_eq!(refusal.unwrap_err().to_string(), "not supported: a correlated subquery");
}

#[test]
fn set_operations_take_nulls_as_equal() {
    let inputs = [
        &[Some(1), Some(1), Some(2), Some(3), None][..],
        &[Some(2), None],
        &[Some(2), Some(3), Some(4)],
    ];
    for (operation, expected) in [
        ("UNION_DISTINCT", "1 2 3 4 null"),
        ("MINUS_PRIMARY", "1"),
        ("INTERSECTION_PRIMARY", "2 3 null"),
        ("INTERSECTION_MULTISET", "2"),
    ] {
        let set =
            json!({"set": {"inputs": inputs.map(integers), "op": format!("SET_OP_{operation}")}});
        let actual = run(&convert(&plan(set, &["n"])).unwrap()).unwrap();
        assert_eq!(lines(&actual).join(" "), expected, "{operation}");
    }
}

#[test]
fn grouping_sets_end_with_the_number_of_the_set() {
    let aggregate = json!({"aggregate": {
        "input": integers(&[Some(5), Some(5), None]),
        "groupingExpressions": [field(0)],
        "groupings": [{"expressionReferences": [0]}, {}],
        "measures": [{"measure": function("count", &[], json!({}))}],
    }});
    let actual = run(&convert(&plan(aggregate, &["n", "rows", "set"])).unwrap()).unwrap();
    assert_eq!(lines(&actual), ["5 2 0", "null 1 0", "null 3 1"]);
}
