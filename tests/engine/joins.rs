//! Joins, unions, expands and pre-aggregation against nested loops over plain rows.

use crate::keyed::*;
use fastrand::Rng;
use fusion::{
    AggregateFunction, BatchTable, DataType, Expr, Inputs, Join, JoinKind, Measure, Metrics,
    Options, Plan, Pool, Progress, Query, Scalar, Side, SpillOptions,
};
use std::collections::BTreeMap;
use std::sync::Arc;

#[test]
fn every_kind_of_join_matches_nested_loops() {
    use JoinKind::*;
    for seed in 0..280 {
        let mut random = Rng::with_seed(seed);
        let kind = [Inner, Left, Right, Full, Semi, Anti, Existence][seed as usize % 7];
        let columns = random.choice([&[0][..], &[0], &[0, 1], &[TEXT], &[TEXT, 1], &[]]).unwrap();
        let sizes = if columns.is_empty() {
            [(0, 3), (3, 0), (90, 70), (1, 5000)]
        } else {
            [(0, 9), (9, 0), (4500, 60), (70, 700)]
        };
        let ((left, right), keys) =
            (random.choice(sizes).unwrap(), random.choice([7, 300, 20_000]).unwrap());
        let (spread, nulls, null_safe, tests) = (
            random.choice([1, 1 << 40]).unwrap(),
            random.bool(),
            random.u8(..4) == 0,
            random.bool(),
        );
        let (left, right) = (
            rows(&mut random, left, keys, spread, nulls),
            rows(&mut random, right, keys, spread, nulls),
        );
        let join = Join {
            kind,
            keys: columns.iter().map(|&column| key(column, null_safe)).collect(),
            condition: tests.then(|| call("less", &[long(2), long(6)])),
            build: random.choice([Side::Left, Side::Right]).unwrap(),
            keeps_order: false,
        };
        let expected = nested_loops(kind, &left, &right, |l, r| {
            let equal = |&column: &usize| {
                l[column % TEXT] == r[column % TEXT] && (null_safe || l[column % TEXT].is_some())
            };
            columns.iter().all(equal) && (!tests || l[2].zip(r[2]).is_some_and(|(l, r)| l < r))
        });
        let inputs = Inputs::new().table("l", table(&left)).table("r", table(&right));
        let (plan, threads) =
            (scan("l").join(scan("r"), join.clone()).unwrap(), random.usize(1..4));
        let crowded = inputs.clone().pool(Pool::new(0, SpillOptions::default()));
        let spilled = run(plan.clone(), crowded, threads).unwrap();
        assert!(sorted(spilled) == sorted(expected.clone()), "seed {seed}, spilling: {join:?}");
        let actual = run(plan, inputs, threads).unwrap();
        if join.build == Side::Right {
            assert!(actual == expected, "seed {seed}: the probing side's order, in {join:?}");
        }
        assert!(sorted(actual) == sorted(expected), "seed {seed}: {join:?}");
    }
}

#[test]
fn not_in_treats_null_as_a_match() {
    let left = [Some(10), Some(20), None].map(|key| [key, None, None]);
    for right in [&[][..], &[Some(20)], &[Some(20), None], &[None]] {
        let right: Vec<Row> = right.iter().map(|&key| [key, None, None]).collect();
        let expected = nested_loops(JoinKind::NullAwareAnti, &left, &right, |l, r| {
            l[0].zip(r[0]).is_none_or(|(l, r)| l == r)
        });
        let plan =
            scan("l").join(scan("r"), on(JoinKind::NullAwareAnti, vec![key(0, false)])).unwrap();
        assert_eq!(
            run(plan, Inputs::new().table("l", table(&left)).table("r", table(&right)), 1).unwrap(),
            expected
        );
    }
}

#[test]
fn joins_in_a_row_feed_an_aggregate() {
    let mut random = Rng::with_seed(1);
    let (facts, wide, narrow) = (
        rows(&mut random, 20_000, 500, 1, true),
        rows(&mut random, 900, 500, 1, true),
        rows(&mut random, 8, 500, 1, true),
    );
    let mut expected = BTreeMap::<_, i64>::new();
    for fact in &facts {
        for chosen in narrow.iter().filter(|row| row[2].is_some() && row[2] == fact[2]) {
            for other in wide.iter().filter(|row| row[0].is_some() && row[0] == fact[0]) {
                *expected.entry([other[1], other[2], chosen[0]]).or_default() += 1;
            }
        }
    }
    let joined =
        scan("facts").join(scan("wide"), on(JoinKind::Inner, vec![key(0, false)])).unwrap();
    let joined = joined.join(scan("narrow"), on(JoinKind::Inner, vec![key(2, false)])).unwrap();
    let count = Measure::new("n", AggregateFunction::Count, vec![], Options::ANSI).unwrap();
    let plan = joined.aggregate(named([5, 6, 8].map(long)), vec![count]).unwrap();
    let inputs = Inputs::new()
        .table("facts", table(&facts))
        .table("wide", table(&wide))
        .table("narrow", table(&narrow));
    let expected: Rows =
        expected.into_iter().map(|(key, count)| [&key[..], &[Some(count)]].concat()).collect();
    assert_eq!(sorted(run(plan, inputs, 2).unwrap()), expected);
}

#[test]
fn a_semi_join_does_not_fail_on_a_pair_after_its_first_match() {
    let (left, good, zero) = ([[Some(1); 3]], [Some(1), None, Some(1)], [Some(1), None, Some(0)]);
    let condition = call("equal", &[call("quotient", &[long(2), long(6)]), literal(1)]);
    let plan = scan("l")
        .join(
            scan("r"),
            Join { condition: Some(condition), ..on(JoinKind::Semi, vec![key(0, false)]) },
        )
        .unwrap();
    let inputs = |right: &[Row]| Inputs::new().table("l", table(&left)).table("r", table(right));
    assert_eq!(run(plan.clone(), inputs(&[good, zero]), 1).unwrap(), [left[0]]);
    assert!(run(plan, inputs(&[zero]), 1).unwrap_err().to_string().contains("division by zero"));
}

#[test]
fn a_semi_join_retries_its_pairs_without_those_that_a_kernel_had_left() {
    let (left, mut right) = ([[Some(1); 3]], vec![[Some(1), None, Some(1)]; 1500]);
    right[1][2] = Some(0);
    let times = Expr::literal(Scalar::Int(2000), DataType::Int32).unwrap();
    let text = call("repeat", &[Expr::column(4 + TEXT, DataType::String), times]);
    let length = call("length", &[text]).cast(DataType::Int64, Options::ANSI).unwrap();
    let ratio = call("quotient", &[length, call("multiply", &[long(2), long(6)])]);
    let condition = Some(call("greater", &[ratio, literal(0)]));
    let join = Join { condition, ..on(JoinKind::Semi, vec![key(0, false)]) };
    let inputs = Inputs::new().table("l", table(&left)).table("r", table(&right));
    assert_eq!(run(scan("l").join(scan("r"), join).unwrap(), inputs, 1).unwrap(), [left[0]]);
}

#[test]
fn labels_above_a_free_join_count_rows() {
    let rows = [[Some(1); 3], [Some(1); 3], [Some(2); 3]];
    let joined = scan("t").join_freely(scan("t"), on(JoinKind::Inner, vec![key(0, false)]));
    let groups = joined.unwrap().labelled(1).aggregate(named([long(0)]), Vec::new()).unwrap();
    let metrics = Arc::new(Metrics::new());
    let inputs = Inputs::new().table("t", table(&rows)).observe(metrics.clone());
    run(groups.labelled(2), inputs, 1).unwrap();
    let counts = Vec::from_iter(metrics.pipelines().into_iter().flat_map(|own| own.labelled));
    assert_eq!(counts, [(1, 5), (2, 2)]);
}

#[test]
fn a_cross_join_yields_in_bounded_batches_from_a_shared_table() {
    let facts = rows(&mut Rng::with_seed(2), 300, 50, 1, true);
    let batches = |plan: Plan, inputs: Inputs| {
        let mut driver = fusion::jit::compile(&Query::new(plan, vec![]).unwrap())
            .unwrap()
            .start(inputs)
            .unwrap();
        let steps = std::iter::from_fn(move || {
            Some(driver.step().unwrap()).filter(|step| !matches!(step, Progress::Done))
        });
        steps
            .filter_map(|step| if let Progress::Batch(batch) = step { Some(batch) } else { None })
            .collect::<Vec<_>>()
    };
    let inputs = Inputs::new().table("l", table(&facts));
    let shared = Arc::new(
        BatchTable::new(scan("l").schema().to_vec(), batches(scan("l"), inputs.clone())).unwrap(),
    );
    for below in [100, 30, 100] {
        let kept = scan("r").filter(call("less", &[long(2), literal(below)])).unwrap();
        let all = batches(
            scan("l").join(kept, on(JoinKind::Inner, vec![])).unwrap(),
            inputs.clone().table("r", shared.clone()),
        );
        let partners = facts
            .iter()
            .filter(|row| row[2].is_some_and(|value| i128::from(value) < below))
            .count();
        assert_eq!(all.iter().map(|batch| batch.rows).sum::<usize>(), facts.len() * partners);
        assert!(all.iter().all(|batch| batch.rows <= fusion::runtime::BATCH_ROWS));
    }
}

#[test]
fn union_and_expand_give_every_row() {
    let mut random = Rng::with_seed(3);
    let (first, second) = (rows(&mut random, 5000, 9, 1, true), rows(&mut random, 10, 9, 1, false));
    let both = Plan::union(vec![scan("l"), scan("r")])
        .unwrap()
        .filter(call("less", &[long(2), literal(70)]))
        .unwrap();
    let plan = both
        .expand(vec![named([long(0), literal(0)]), named([Expr::null(DataType::Int64), long(2)])])
        .unwrap();
    let kept = first.iter().chain(&second).filter(|row| row[2].is_some_and(|value| value < 70));
    let expected =
        sorted(kept.flat_map(|row| [vec![row[0], Some(0)], vec![None, row[2]]]).collect());
    for threads in [1, 3] {
        let inputs = Inputs::new().table("l", table(&first)).table("r", table(&second));
        assert_eq!(sorted(run(plan.clone(), inputs, threads).unwrap()), expected);
    }
}

#[test]
fn a_pre_aggregate_that_gives_up_still_merges_to_the_right_sums() {
    let mut facts: Vec<Row> =
        (0..120_000).map(|key| [Some(key << 30), None, Some(key % 7)]).collect();
    facts.extend_from_within(..9000);
    let separate = facts.len();
    facts.extend((0..90_000).map(|row| [Some(row / 5).filter(|key| key % 9 > 0), None, Some(row)]));
    let mut expected = BTreeMap::<_, i64>::new();
    facts.iter().for_each(|row| *expected.entry(row[0]).or_default() += row[2].unwrap());
    let sum = Measure::new("sum", AggregateFunction::Sum, vec![long(2)], Options::ANSI).unwrap();
    let partial = scan("t").pre_aggregate(named([long(0)]), vec![sum.partial()]).unwrap();
    let inputs = Inputs::new().table("t", table(&facts));
    // Runs of equal keys are still added up.
    let given = run(partial.clone(), inputs.clone(), 1).unwrap().len();
    assert!((separate + 18_000..separate + 75_000).contains(&given), "{given}");
    let total = Measure::merge(
        "sum",
        AggregateFunction::Sum,
        vec![long(1)],
        DataType::Int64,
        Options::ANSI,
    )
    .unwrap();
    let actual = run(partial.aggregate(named([long(0)]), vec![total]).unwrap(), inputs, 2).unwrap();
    assert!(
        sorted(actual).into_iter().eq(expected.into_iter().map(|(key, sum)| vec![key, Some(sum)]))
    );
}

#[test]
fn an_encoded_key_joins_as_its_values_do() {
    use fusion::arrow_array::{DictionaryArray, Int32Array, Int64Array, RecordBatch};
    let mut random = Rng::with_seed(1);
    let [left, right] =
        [(9000, 60), (40, 90)].map(|(count, keys)| rows(&mut random, count, keys, 1, true));
    let batch = |rows: &[Row]| {
        // A NULL is a code without a value in some rows, and a NULL entry in others.
        let code = |row: &Row| row[0].map(|key| key as i32 + 3).or(row[1].map(|_| 60));
        let entries = Int64Array::from_iter((-3..57).map(Some).chain([None]));
        let keys =
            DictionaryArray::new(Int32Array::from_iter(rows.iter().map(code)), Arc::new(entries));
        let column =
            |at: usize| Arc::new(Int64Array::from_iter(rows.iter().map(|row| row[at]))) as _;
        RecordBatch::try_from_iter([("a", Arc::new(keys) as _), ("b", column(1)), ("v", column(2))])
            .unwrap()
    };
    let encoded = fusion::MemoryTable::new(left.chunks(5000).map(batch));
    let inputs = Inputs::new().table("l", encoded).table("r", table(&right));
    for (kind, null_safe) in
        [(JoinKind::Inner, false), (JoinKind::Left, true), (JoinKind::Anti, false)]
    {
        let plan = scan("l").join(scan("r"), on(kind, vec![key(0, null_safe)])).unwrap();
        let equal = |l: &Row, r: &Row| l[0] == r[0] && (null_safe || l[0].is_some());
        assert!(run(plan, inputs.clone(), 1).unwrap() == nested_loops(kind, &left, &right, equal));
    }
}
