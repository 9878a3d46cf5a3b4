//! Rollups that group before they expand, and aggregates that are read twice, against maps.

use crate::keyed::*;
use fastrand::Rng;
use fusion::AggregateFunction::{self, Count, Max, Sum};
use fusion::{
    DataType, Expr, Inputs, JoinKey, JoinKind, Measure, Options, Plan, Pool, Query, SpillOptions,
};
use std::collections::BTreeMap;

fn measure(function: AggregateFunction, column: usize, options: Options) -> Measure {
    Measure::new("m", function, vec![long(column)], options).unwrap()
}

fn explained(plan: &Plan) -> String {
    fusion::jit::compile(&Query::new(plan.clone(), vec![]).unwrap()).unwrap().explain()
}

/// `GROUP BY ROLLUP(a, b)` as Spark plans it.
fn rollup(options: Options) -> Plan {
    let key = |column, kept| if column < kept { long(column) } else { Expr::null(DataType::Int64) };
    let copy = |kept: usize| named([key(0, kept), key(1, kept), literal(kept as i128), long(2)]);
    let measures = [Sum, Count, Max].map(|function| measure(function, 3, options));
    let copies = scan("t").expand([2, 1, 0].map(copy).into()).unwrap();
    copies.aggregate(named([0, 1, 2].map(long)), measures.into()).unwrap()
}

#[test]
fn a_rollup_gives_each_level() {
    for (count, keys) in [(0, 1), (9000, 40), (110_000, 1 << 30)] {
        let facts = rows(&mut Rng::with_seed(1), count, keys, 1, true);
        let mut levels = BTreeMap::<_, Vec<i64>>::new();
        for &[a, b, value] in &facts {
            for key in [[a, b, Some(2)], [a, None, Some(1)], [None, None, Some(0)]] {
                levels.entry(key).or_default().extend(value);
            }
        }
        let row = |(key, values): ([_; 3], Vec<i64>)| {
            let (count, values) = (values.len() as i64, values.into_iter());
            [key, [values.clone().reduce(|a, b| a + b), Some(count), values.max()]].concat()
        };
        let inputs = Inputs::new().table("t", table(&facts));
        let actual = run(rollup(Options::LEGACY), inputs, if keys > 40 { 1 } else { 2 }).unwrap();
        assert!(sorted(actual) == levels.into_iter().map(row).collect::<Rows>(), "{count} rows");
    }
}

#[test]
fn a_sum_that_may_fail_keeps_its_order() {
    let groupings = |options| explained(&rollup(options)).matches("group by").count();
    assert_eq!([Options::LEGACY, Options::ANSI].map(groupings), [2, 1]);
}

#[test]
fn equal_aggregates_are_computed_once() {
    let facts = rows(&mut Rng::with_seed(2), 40_000, 20_000, 1 << 20, true);
    let sums = |below| {
        let mut sums = BTreeMap::new();
        for row in
            facts.iter().filter(|row| row[0].is_some() && row[2].is_some_and(|own| own < below))
        {
            *sums.entry(row[0]).or_insert(0) += row[2].unwrap();
        }
        sums
    };
    let totals = |below| {
        let kept = scan("t").filter(call("less", &[long(2), literal(below)])).unwrap();
        kept.aggregate(named([long(0)]), vec![measure(Sum, 2, Options::ANSI)]).unwrap()
    };
    for (below, scans) in [(50, 1), (51, 2)] {
        let key = JoinKey { left: long(0), right: long(0), null_safe: false };
        let plan = totals(50).join(totals(below.into()), on(JoinKind::Inner, vec![key])).unwrap();
        assert_eq!(explained(&plan).matches("scan \"t\"").count(), scans);
        let others = sums(below);
        let row = |(key, sum)| vec![key, Some(sum), key, Some(others[&key])];
        let expected: Rows = sums(50).into_iter().map(row).collect();
        for (limit, threads) in [(usize::MAX, 1), (usize::MAX, 3), (0, 2)] {
            let pool = Pool::new(limit, SpillOptions::default());
            let inputs = Inputs::new().table("t", table(&facts)).pool(pool.clone());
            assert!(sorted(run(plan.clone(), inputs, threads).unwrap()) == expected);
            assert_eq!(pool.used(), 0);
        }
    }
}
