//! One compiled query runs many times, and no run sees another's parameters or rows.

use crate::support::*;
use fusion::arrow_array::{ArrayRef, DictionaryArray, RecordBatch, types::Int32Type};
use fusion::{DataType, Expr, Field, Inputs, JoinKind, MemoryTable, Options, Plan, Query};
use std::sync::Arc;

#[test]
fn constants_and_kernels_follow_the_parameters() {
    let words: DictionaryArray<Int32Type> =
        ["ab", "ba", "bb"].into_iter().cycle().take(30).collect();
    let entries = Arc::downgrade(words.values());
    let columns: [(_, ArrayRef); 2] = [("x", numbers(0..30)["x"].clone()), ("w", Arc::new(words))];
    let batch = RecordBatch::try_from_iter(columns).unwrap();

    let parameters = [("pattern", DataType::String), ("shift", DataType::Int64)];
    let [pattern, shift] = [0, 1].map(|at| Expr::parameter(at, parameters[at].1));
    let table = Plan::scan("t", fusion::import_schema(&batch.schema()).unwrap());
    let like = Expr::call("like", vec![table.col("w").unwrap(), pattern], Options::ANSI).unwrap();
    let twice = Expr::call("add", vec![shift.clone(), shift], Options::LEGACY).unwrap();
    let shifted = table.filter(like).unwrap().project(vec![x().plus(twice).unwrap().named("x")]);
    let plan = join(shifted.unwrap(), scan("banned"), JoinKind::Anti);
    let parameters = parameters.map(|(name, of)| Field::new(name, of, false));
    let compiled = fusion::jit::compile(&Query::new(plan, parameters.into()).unwrap()).unwrap();

    let runs =
        [("a%", 0, 3, 0), ("a%", 0, 6, 0), ("%a", 0, 1, 1), ("%a", 5, 14, 1), ("bb", 5, 0, 2)];
    for (threads, (pattern, shift, banned, rest)) in [1, 1, 3].into_iter().cycle().zip(runs) {
        let inputs = Inputs::new()
            .table("t", MemoryTable::new([batch.slice(0, 12), batch.slice(12, 18)]))
            .table("banned", MemoryTable::new([numbers([banned])]))
            .parameter("pattern", pattern);
        fails(compiled.run(inputs.clone().parameter("shift", i64::MAX / 2), threads), "overflow");
        compiled.run(inputs.clone().parameter("shift", 1), threads).unwrap();
        let result = compiled.run(inputs.parameter("shift", shift), threads).unwrap();
        let expected = (rest..30).step_by(3).map(|x| x + 2 * shift).filter(|&x| x != banned);
        assert_eq!(column(&result, 0), Vec::from_iter(expected));
    }
    drop(batch);
    assert_eq!(entries.strong_count(), 0);
}
