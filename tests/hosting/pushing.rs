//! A host that pushes batches, and keeps tables and aggregates between calls.

use crate::support::*;
use arrow_ipc::{reader::StreamReader, writer::StreamWriter};
use fusion::AggregateFunction::{self, *};
use fusion::arrow_array::{Int64Array, RecordBatch, StringArray};
use fusion::{Aggregation, BatchTable, DataType, Expr, Inputs, JoinKind, Measure, Metrics};
use fusion::{Options, Plan, SortOrder, import_schema};
use std::sync::Arc;

#[test]
fn results_come_out_as_batches_go_in() {
    let mut run = compile(evens()).pusher("T", Inputs::new()).unwrap();
    assert_eq!(values(run.push(numbers(0..5)).unwrap()), [0, 2, 4]);
    assert_eq!(run.push(numbers([])).unwrap().count(), 0);
    assert_eq!(run.push_whole(numbers([1])).unwrap().num_rows(), 0);
    assert_eq!(run.push_whole(numbers(0..100_000)).unwrap(), numbers((0..100_000).step_by(2)));
    assert_eq!(run.finish().count(), 0);
    assert!(run.is_done());
    fails(run.push(numbers([2])), "after the end");
    fails(compile(evens()).pusher("u", Inputs::new()), "no table \"u\", only [\"t\"]");
}

#[test]
fn a_batch_waits_until_results_are_taken() {
    let mut run = compile(evens()).pusher("t", Inputs::new()).unwrap();
    drop(run.push(numbers([2])).unwrap());
    assert!(!run.wants_input());
    fails(run.push(numbers([4])), "before the last one's results were taken");
    assert_eq!(values(run.results()), [2]);
    assert_eq!(values(run.push(numbers([4])).unwrap()), [4]);
}

#[test]
fn a_sort_answers_at_the_end_and_a_limit_before_it() {
    let sorted = compile(scan("t").sort(vec![(x(), SortOrder::ASCENDING)]).unwrap());
    let mut run = sorted.pusher("t", Inputs::new()).unwrap();
    assert_eq!(run.push(numbers([3, 1])).unwrap().count(), 0);
    assert_eq!(run.push(numbers([2])).unwrap().count(), 0);
    assert_eq!(values(run.finish()), [1, 2, 3]);

    let mut run = compile(scan("t").limit(1, Some(1)).unwrap()).pusher("t", Inputs::new()).unwrap();
    assert_eq!(values(run.push(numbers([7, 8, 9])).unwrap()), [8]);
    assert!(run.is_done() && !run.wants_input());
}

#[test]
fn a_join_table_is_built_once_for_all_runs() {
    let build = numbers((0..20_000).map(|n| 3 * n));
    let table = BatchTable::from_arrow(&build.schema(), [build]).unwrap();
    let compiled = compile(join(scan("t"), scan("known"), JoinKind::Inner));
    let probe = |start: i64| {
        let metrics = Arc::new(Metrics::new());
        let inputs = Inputs::new().table("known", table.clone()).observe(metrics.clone());
        let mut run = compiled.pusher("t", inputs).unwrap();
        for start in [start, start + 6] {
            assert_eq!(values(run.push(numbers(start..start + 6)).unwrap()), [start, start + 3]);
        }
        metrics.pipelines()[0].rows_in
    };
    let read: u64 = std::thread::scope(|scope| {
        let threads = [0, 300, 9000].map(|start| scope.spawn(move || probe(start)));
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    assert_eq!((read, probe(30)), (20_000, 0));
}

fn through_bytes(aggregation: &Aggregation, state: Vec<RecordBatch>) -> Vec<RecordBatch> {
    let mut writer = StreamWriter::try_new(Vec::new(), aggregation.state_schema()).unwrap();
    state.iter().for_each(|batch| writer.write(batch).unwrap());
    let bytes = writer.into_inner().unwrap();
    StreamReader::try_new(&bytes[..], None).unwrap().map(Result::unwrap).collect()
}

/// Each way to move state must give what one run gives on all rows.
#[test]
fn state_is_saved_restored_and_merged() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut batch = |_| {
        let keys = (0..50).map(|_| Some(format!("a long key, number {}", random.u8(..5))));
        let keys = StringArray::from_iter(keys.chain([None]));
        let numbers =
            Int64Array::from_iter((0..51).map(|_| random.bool().then(|| random.i64(0..99))));
        let columns = [("k", Arc::new(keys) as _, true), ("v", Arc::new(numbers) as _, true)];
        RecordBatch::try_from_iter_with_nullable(columns).unwrap()
    };
    let batches: Vec<_> = (0..5).map(&mut batch).collect();
    let input = Plan::scan("t", import_schema(&batches[0].schema()).unwrap());
    let (k, v) = (input.col("k").unwrap(), input.col("V").unwrap());
    let cents = v.clone().cast(DataType::decimal(12, 2).unwrap(), Options::ANSI).unwrap();
    let of = |function: AggregateFunction, arg: &Expr| measure("same", function, arg.clone());
    let on_v = [Count, Sum, Avg, Min, First, LastNotNull, BitXor, CollectList(DataType::Int64)];
    let mut measures: Vec<Measure> = on_v.map(|function| of(function, &v)).into();
    measures.extend([of(Sum, &cents), of(Avg, &cents), of(Max, &k)]);
    measures.push(of(Count, &v).filter(v.less_than(9).unwrap()));

    for keys in [vec![k.named("k")], vec![]] {
        let groups = input.clone().aggregate(keys, measures.clone()).unwrap();
        let first = groups.column(0).unwrap();
        let plan = groups.sort(vec![(first, SortOrder::ASCENDING)]).unwrap();
        let expected = |count| compile(plan.clone()).run(in_memory(batches[..count].to_vec()), 1);
        let mut earlier = Aggregation::new(&query(plan.clone()), "t", Inputs::new()).unwrap();
        assert_eq!(earlier.result().unwrap(), expected(0).unwrap());
        earlier.push(batches[0].clone()).unwrap();
        assert_eq!(earlier.result().unwrap(), expected(1).unwrap());
        earlier.push(batches[1].clone()).unwrap();

        let (mut restored, mut other) = (earlier.fresh(), earlier.fresh());
        let saved = earlier.state().unwrap();
        restored.merge(through_bytes(&earlier, saved)).unwrap();
        restored.push(batches[2].clone()).unwrap();
        other.push(batches[3].clone()).unwrap();
        let taken = other.take_state().unwrap();
        restored.merge(through_bytes(&other, taken)).unwrap();
        restored.push(batches[4].clone()).unwrap();
        assert_eq!(restored.finish().unwrap(), expected(5).unwrap());
        assert_eq!(earlier.finish().unwrap(), expected(2).unwrap());
        assert_eq!(other.finish().unwrap(), expected(0).unwrap());
    }
}

#[test]
fn a_distinct_count_is_not_doubled_by_a_merge() {
    let distinct = scan("t").aggregate(vec![x().named("x")], vec![]).unwrap();
    let count = distinct.aggregate(vec![], vec![measure("count", Count, x())]).unwrap();
    let mut all = Aggregation::new(&query(count), "t", Inputs::new()).unwrap();
    all.push(numbers([1, 2, 2])).unwrap();
    let state = all.state().unwrap();
    all.merge(state).unwrap();
    assert_eq!(column(&all.finish().unwrap(), 0), [2]);
}

#[test]
fn state_that_would_be_wrong_is_refused() {
    let total = |plan: Plan| query(plan.aggregate(vec![], vec![measure("s", Sum, x())]).unwrap());
    let new = |query| Aggregation::new(&query, "t", Inputs::new());
    fails(new(query(evens())), "does not aggregate");
    fails(new(total(scan("t").limit(0, Some(3)).unwrap())), "above \"limit");
    fails(new(total(join(scan("u"), scan("t"), JoinKind::Left))), "above \"join");
    fails(new(total(join(scan("t"), scan("t"), JoinKind::Inner))), "twice");
    let mut sum = new(total(scan("t"))).unwrap();
    fails(sum.merge([numbers([1])]), "no column \"s\"");
    fails(sum.finish(), "no column \"s\"");
}
