//! Projectors, filters and users' functions.

use crate::support::*;
use fusion::arrow_array::{ArrayRef, BooleanArray, Int32Array, Int64Array, RecordBatch};
use fusion::arrow_array::{StringArray, cast::AsArray, types::Int64Type};
use fusion::substrait::{self, Reader};
use fusion::{DataType, Expr, Field, Filter, FunctionError, Functions, Inputs, Options, Projector};
use std::sync::{Arc, Mutex};

fn fields() -> Vec<Field> {
    vec![Field::new("x", DataType::Int64, true)]
}

#[test]
fn a_projector_serves_threads_and_outlives_an_error() {
    let projector = Projector::new(fields(), vec![x().times(3).unwrap().named("y")]).unwrap();
    std::thread::scope(|scope| {
        for rows in [0, 1, 4097, 70_000] {
            let projector = &projector;
            scope.spawn(move || {
                fails(projector.evaluate(&numbers([1, i64::MAX])), "overflow");
                let result = projector.evaluate(&numbers(0..rows)).unwrap();
                assert!(column(&[result], 0).into_iter().eq((0..rows).map(|x| 3 * x)));
            });
        }
    });
    fails(projector.evaluate(&numbers([1]).project(&[]).unwrap()), "no column \"x\"");
    fails(Projector::from_query(&query(evens())), "only projections");
    fails(Expr::col("y", &fields()), "no column \"y\", only [\"x\"]");
}

#[test]
fn a_filter_keeps_the_rows_that_are_true() {
    let filter = Filter::new(fields(), x().less_than(5).unwrap()).unwrap();
    let given = Int64Array::from(vec![Some(1), None, Some(7), Some(4)]);
    let batch = RecordBatch::try_from_iter([("x", Arc::new(given) as _)]).unwrap();
    assert_eq!(filter.mask(&batch).unwrap(), BooleanArray::from(vec![true, false, false, true]));
    assert_eq!(filter.select(&batch).unwrap().values(), &[0, 3]);
    assert_eq!(column(&[filter.apply(&batch).unwrap()], 0), [1, 4]);
    assert!(filter.select(&numbers([])).unwrap().is_empty());
    fails(Filter::new(fields(), x()), "needs a boolean, not i64");
}

/// `label(x)`, which notes the rows that it sees.
fn labels(seen: Arc<Mutex<Vec<i64>>>) -> Functions {
    let mut functions = Functions::new();
    functions.register("label", [DataType::Int64], DataType::String, move |args, _| {
        let numbers = args[0].as_primitive::<Int64Type>();
        seen.lock().unwrap().extend(numbers.values());
        Ok(Arc::new(StringArray::from_iter(numbers.iter().map(|n| Some(format!("#{}", n?))))))
    });
    functions
}

#[test]
fn a_function_sees_only_the_rows_that_are_evaluated() {
    let seen = Arc::<Mutex<Vec<i64>>>::default();
    let functions = labels(seen.clone());
    let label = functions.call("label", vec![x()]).unwrap();
    let arms = vec![x().greater_than(3).unwrap(), label, "small".into()];
    let case = Expr::call("case", arms, Options::ANSI).unwrap();
    let compiled = compile(evens().project(vec![case.named("label")]).unwrap());
    let result = compiled.run(in_memory([numbers(1..8)]).functions(functions.clone()), 1).unwrap();
    let texts: Vec<_> = result[0]["label"].as_string_view().iter().flatten().collect();
    assert_eq!((texts, &seen.lock().unwrap()[..]), (vec!["small", "#4", "#6"], &[4, 6][..]));
    fails(compiled.run(in_memory([numbers([4])]), 1), "needs the function \"label\"");
    fails(functions.call("label", vec!["text".into()]), "label takes (i64), not (string)");
    assert!(functions.call("label", vec![1i32.into()]).is_ok());
}

#[test]
fn a_function_that_fails_or_gives_something_else_is_named() {
    type Body = fn(&[ArrayRef], usize) -> Result<ArrayRef, FunctionError>;
    let cases: [(Body, _); 4] = [
        (|_, _| Err("no licence".into()), "\"f\" failed: no licence"),
        (|_, _| panic!("on purpose"), "\"f\" panicked: on purpose"),
        (|args, _| Ok(args[0].slice(0, 1)), "gave 1 values of Int64 for 2 rows of i64"),
        (|_, rows| Ok(Arc::new(Int32Array::new_null(rows))), "gave 2 values of Int32"),
    ];
    for (body, message) in cases {
        let mut functions = Functions::new();
        functions.register("f", [DataType::Int64], DataType::Int64, body);
        let call = functions.call("f", vec![x()]).unwrap();
        let projector = Projector::new(fields(), vec![call.named("f")]).unwrap();
        let projector = projector.with(Inputs::new().functions(functions));
        fails(projector.evaluate(&numbers([1, 2])), message);
    }
}

#[test]
fn substrait_calls_a_function_by_name() {
    let extended = r#"{
        "extensionUrns": [{"extensionUrnAnchor": 1, "urn": "extension:com.example:mine"}],
        "extensions": [{"extensionFunction":
            {"extensionUrnReference": 1, "functionAnchor": 1, "name": "label:i64"}}],
        "baseSchema": {"names": ["x"], "struct": {"types": [{"i64": {}}]}},
        "referredExpr": [{"outputNames": ["label"], "expression": {"scalarFunction": {
            "functionReference": 1, "outputType": {"string": {}},
            "arguments": [{"value": {"selection":
                {"directReference": {"structField": {}}, "rootReference": {}}}}]}}}]}"#;
    fails(substrait::expressions_from_json(extended), "the function \"label\"");
    let functions = labels(Arc::default());
    let query = Reader::with_functions(functions.signatures()).expressions_from_json(extended);
    let projector = Projector::from_query(&query.unwrap()).unwrap();
    let result = projector.with(Inputs::new().functions(functions)).evaluate(&numbers([5]));
    assert_eq!(result.unwrap()["label"].as_string_view().value(0), "#5");
}
