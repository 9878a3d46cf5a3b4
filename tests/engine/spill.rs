//! Runs that have far less memory than rows, against the standard library's maps and sorts.

use crate::keyed::*;
use fastrand::Rng;
use fusion::{AggregateFunction, Error, Inputs, Join, JoinKind, Measure, Options, Plan, Pool};
use fusion::{Progress, Query, Side, SortOrder, SpillOptions};
use std::collections::BTreeMap;

/// The rows of a plan that must spill, and must give back all its memory.
fn spilling(plan: &Plan, inputs: &Inputs, limit: usize, threads: usize) -> Rows {
    let pool = Pool::new(limit, SpillOptions { encrypt: threads > 1, ..SpillOptions::default() });
    let rows = run(plan.clone(), inputs.clone().pool(pool.clone()), threads).unwrap();
    assert!(pool.spilled() > 0 && pool.used() == 0, "{pool:?}\n{plan}");
    rows
}

fn measure(function: AggregateFunction, column: usize) -> Measure {
    Measure::new("m", function, vec![scan("t").column(column).unwrap()], Options::ANSI).unwrap()
}

#[test]
fn a_sort_is_stable_through_several_merges() {
    let mut facts = rows(&mut Rng::with_seed(1), 140_000, 3000, 1, true);
    facts[100_000..].sort();
    let mut expected: Rows = facts.iter().map(|row| row.to_vec()).collect();
    expected.sort_by_key(|row| (row[1], std::cmp::Reverse(row[0].map(|key| key.to_string()))));
    let text = scan("t").column(TEXT).unwrap();
    let plan = scan("t").sort(vec![(long(1), SortOrder::ASCENDING), (text, SortOrder::DESCENDING)]);
    let (plan, inputs) = (plan.unwrap(), Inputs::new().table("t", table(&facts)));
    assert!(spilling(&plan, &inputs, 0, 1) == expected);
    assert!(spilling(&plan, &inputs, 3 << 20, 3) == expected);
    assert!(spilling(&plan.limit(5, Some(9000)).unwrap(), &inputs, 0, 2) == expected[5..9005]);
}

#[test]
fn groups_merge_from_their_partitions() {
    let facts = rows(&mut Rng::with_seed(2), 90_000, 50_000, 1 << 20, true);
    let mut expected = BTreeMap::<_, [Option<i64>; 2]>::new();
    for &[key, _, value] in &facts {
        let [sum, max] = expected.entry(key).or_default();
        (*sum, *max) = (value.map(|value| value + sum.unwrap_or(0)).or(*sum), value.max(*max));
    }
    let expected: Rows = expected.into_iter().map(|(key, [a, b])| vec![key, a, b]).collect();
    let (sum, max) = (AggregateFunction::Sum, AggregateFunction::Max);
    let measures = vec![measure(sum, 2), measure(max, 2), measure(max, TEXT)];
    let plan = scan("t").aggregate(named([long(0), scan("t").column(TEXT).unwrap()]), measures);
    let (plan, inputs) = (plan.unwrap(), Inputs::new().table("t", table(&facts)));
    for (limit, threads) in [(0, 1), (2 << 20, 3)] {
        assert!(sorted(spilling(&plan, &inputs, limit, threads)) == expected);
    }
    assert!(sorted(run(plan, inputs, 3).unwrap()) == expected);
}

#[test]
fn picks_see_their_rows_in_order_on_any_threads_and_under_spill() {
    use AggregateFunction::*;
    let facts = rows(&mut Rng::with_seed(6), 60_000, 9000, 1, true);
    let mut groups = BTreeMap::<_, Vec<Row>>::new();
    facts.iter().for_each(|row| groups.entry(row[0]).or_default().push(*row));
    let expect = |(key, rows): (_, Vec<Row>)| {
        let best = rows.iter().filter(|row| row[1].is_some()).max_by_key(|row| row[1]);
        let bits = rows.iter().filter_map(|row| row[2]).reduce(|a, b| a ^ b);
        vec![
            key,
            rows[0][2],
            rows.iter().rev().find_map(|row| row[2]),
            best.and_then(|row| row[2]),
            bits,
        ]
    };
    let expected: Rows = groups.into_iter().map(expect).collect();
    let by = Measure::new("m", MaxBy, vec![long(2), long(1)], Options::ANSI).unwrap();
    let measures = vec![measure(First, 2), measure(LastNotNull, 2), by, measure(BitXor, 2)];
    let plan = scan("t").aggregate(named([long(0)]), measures).unwrap();
    let inputs = Inputs::new().table("t", table(&facts));
    assert!(sorted(run(plan.clone(), inputs.clone(), 3).unwrap()) == expected);
    assert!(sorted(spilling(&plan, &inputs, 0, 3)) == expected);
}

#[test]
fn one_key_may_have_half_of_a_join_table() {
    use JoinKind::*;
    let mut random = Rng::with_seed(3);
    let (mut many, mut few) =
        (rows(&mut random, 18_000, 400, 1, true), rows(&mut random, 120, 900, 1, true));
    many.iter_mut().step_by(2).chain(&mut few[..3]).for_each(|row| row[0] = Some(7));
    // Only the table's last part has a partner for this row under the condition.
    (few[0][2], many[17_998][2]) = (Some(500), Some(501));
    for (number, kind) in [Inner, Left, Right, Full, Semi, Anti, Existence].into_iter().enumerate()
    {
        for (build, tests) in
            [(Side::Right, true), (Side::Right, false), (Side::Left, number % 2 == 0)]
        {
            let (left, right) = if build == Side::Right { (&few, &many) } else { (&many, &few) };
            let expected = nested_loops(kind, left, right, |l, r| {
                l[0].is_some()
                    && l[0] == r[0]
                    && (!tests || l[2].zip(r[2]).is_some_and(|(l, r)| l < r))
            });
            let condition = tests.then(|| call("less", &[long(2), long(6)]));
            let join = Join { condition, build, ..on(kind, vec![key(0, false)]) };
            let plan = scan("l").join(scan("r"), join).unwrap();
            let inputs = Inputs::new().table("l", table(left)).table("r", table(right));
            assert!(
                sorted(spilling(&plan, &inputs, 0, 1 + number % 2)) == sorted(expected),
                "{plan}"
            );
        }
    }
}

#[test]
fn two_spilled_joins_in_a_row_and_one_that_keeps_its_order() {
    let mut random = Rng::with_seed(4);
    let [facts, other] = [900, 3000].map(|count| rows(&mut random, count, 4000, 1, true));
    let equal = |l: &Row, r: &Row| l[0].is_some() && l[0] == r[0];
    let kept = nested_loops(JoinKind::Semi, &facts, &other, equal);
    let kept: Vec<Row> = kept.into_iter().map(|row| row.try_into().unwrap()).collect();
    let expected = nested_loops(JoinKind::Left, &kept, &other, equal);
    let plan = |keeps_order| {
        let join = |kind| Join { keeps_order, ..on(kind, vec![key(0, false)]) };
        let semi = scan("l").join(scan("r"), join(JoinKind::Semi)).unwrap();
        semi.join(scan("r"), join(JoinKind::Left)).unwrap()
    };
    let inputs = Inputs::new().table("l", table(&facts)).table("r", table(&other));
    assert!(sorted(spilling(&plan(false), &inputs, 0, 2)) == sorted(expected.clone()));
    let crowded = inputs.pool(Pool::new(0, SpillOptions::default()));
    assert!(run(plan(true), crowded, 2).unwrap() == expected);
}

#[test]
fn a_missing_folder_and_a_cancelled_pool_are_errors() {
    let plan = scan("t").sort(vec![(long(0), SortOrder::ASCENDING)]).unwrap();
    let inputs = Inputs::new().table("t", table(&rows(&mut Rng::with_seed(5), 9000, 9, 1, false)));
    let pool =
        Pool::new(0, SpillOptions { folders: vec!["/no/such/folder".into()], encrypt: false });
    let error = run(plan.clone(), inputs.clone().pool(pool.clone()), 2).unwrap_err();
    assert!(matches!(&error, Error::Spill(text) if text.contains("/no/such/folder")), "{error}");
    assert_eq!(pool.used(), 0);

    let (pool, query) = (Pool::default(), Query::new(plan, vec![]).unwrap());
    let mut driver =
        fusion::jit::compile(&query).unwrap().start(inputs.pool(pool.clone())).unwrap();
    assert!(matches!(driver.step(), Ok(Progress::Working)) && pool.used() > 0);
    pool.cancel();
    assert!(matches!(driver.step(), Err(Error::Cancelled)) && pool.used() == 0);
}
