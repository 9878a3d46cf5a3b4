//! Random trees of free joins under random statistics, against nested loops over plain rows.

use crate::keyed::{call, literal, long, on, run, sorted};
use fastrand::Rng;
use fusion::arrow_array::{Int64Array, RecordBatch};
use fusion::{
    AggregateFunction, DataType, Expr, Field, Inputs, Join, JoinKind, Measure, MemoryTable,
    Options, Plan, Query, Statistics,
};
use std::{collections::BTreeMap, sync::Arc};

type Row = Vec<Option<i64>>;

/// A plan, and the rows that it should give.
struct Case(Plan, Vec<Row>);

/// A predicate, and whether it is TRUE for a row.
struct Test(Expr, Box<dyn Fn(&Row) -> bool>);

fn test(random: &mut Rng, split: usize, width: usize, depth: usize) -> Test {
    let (a, b) = (random.usize(..split), random.usize(split % width..width));
    let both = move |row: &Row| row[a].zip(row[b]);
    match random.u8(..if depth == 0 { 8 } else { 12 }) {
        0 => Test(
            call("less", &[long(a), long(b)]),
            Box::new(move |row| both(row).is_some_and(|(a, b)| a < b)),
        ),
        1 => Test(call("not_distinct", &[long(a), long(b)]), Box::new(move |row| row[a] == row[b])),
        2 => Test(call("greater", &[long(b), literal(0)]), Box::new(move |row| row[b] > Some(0))),
        3 => Test(
            call("equal", &[call("add", &[long(a), literal(1)]), long(b)]),
            Box::new(move |row| both(row).is_some_and(|(a, b)| a + 1 == b)),
        ),
        4..8 => Test(
            call("equal", &[long(a), long(b)]),
            Box::new(move |row| both(row).is_some_and(|(a, b)| a == b)),
        ),
        choice => {
            let [Test(x, p), Test(y, q)] = [0, 1].map(|_| test(random, split, width, depth - 1));
            match choice {
                8 => Test(call("or", &[x, y]), Box::new(move |row| p(row) || q(row))),
                9 => {
                    let Test(z, r) = test(random, split, width, 0);
                    let arms = [call("and", &[x, z.clone()]), call("and", &[z, y])];
                    Test(call("or", &arms), Box::new(move |row| r(row) && (p(row) || q(row))))
                }
                _ => Test(call("and", &[x, y]), Box::new(move |row| p(row) && q(row))),
            }
        }
    }
}

fn table(random: &mut Rng, inputs: &mut Inputs) -> Case {
    let (name, count) = (format!("t{}", random.u64(..)), random.usize(2..7));
    let mut value = || Some(random.i64(-1..3)).filter(|&value| value >= 0);
    let rows: Vec<Row> = (0..count).map(|_| vec![value(), value()]).collect();
    let column = |at: usize| Arc::new(Int64Array::from_iter(rows.iter().map(|row| row[at]))) as _;
    let batch = RecordBatch::try_from_iter([("a", column(0)), ("b", column(1))]).unwrap();
    *inputs = inputs.clone().table(&name, MemoryTable::new(vec![batch]));
    Case(
        Plan::scan(name, ["a", "b"].map(|own| Field::new(own, DataType::Int64, true)).into()),
        rows,
    )
}

fn join(random: &mut Rng, Case(left, lefts): Case, Case(right, rights): Case) -> Case {
    use JoinKind::*;
    let kind = random
        .choice([Inner, Inner, Inner, Inner, Left, Right, Full, Semi, Anti, Existence])
        .unwrap();
    let (split, other) = (left.schema().len(), right.schema().len());
    let Test(condition, holds) = test(random, split, split + other, 2);
    let mut rows = Vec::new();
    for own in &lefts {
        let pairs =
            rights.iter().map(|right| [&own[..], right].concat()).filter(|pair| holds(pair));
        let pairs: Vec<Row> = pairs.collect();
        match (kind, pairs.is_empty()) {
            (Existence, none) => rows.push([&own[..], &[Some(i64::from(!none))]].concat()),
            (Semi, false) | (Anti, true) => rows.push(own.clone()),
            (Left | Full, true) => rows.push([own.clone(), vec![None; other]].concat()),
            (Semi | Anti, _) => {}
            _ => rows.extend(pairs),
        }
    }
    let is_alone = |own: &&Row| !lefts.iter().any(|left| holds(&[&left[..], own].concat()));
    let alone = rights.iter().filter(|_| matches!(kind, Right | Full)).filter(is_alone);
    rows.extend(alone.map(|own| [&vec![None; split][..], own].concat()));
    let join = Join { condition: Some(condition), ..on(kind, Vec::new()) };
    let plan = left.join_freely(right, join).unwrap();
    let as_long = |at| {
        (String::new(), plan.column(at).unwrap().cast(DataType::Int64, Options::ANSI).unwrap())
    };
    let columns = (0..plan.schema().len()).map(as_long).collect();
    Case(plan.project(columns).unwrap(), rows)
}

fn tree(random: &mut Rng, tables: usize, inputs: &mut Inputs) -> Case {
    let Case(plan, mut rows) = match random.usize(1..tables.max(2)) {
        _ if tables == 1 => table(random, inputs),
        left => {
            let (left, right) = (tree(random, left, inputs), tree(random, tables - left, inputs));
            join(random, left, right)
        }
    };
    let width = plan.schema().len();
    match random.u8(..8) {
        choice if choice == 0 || rows.len() > 40 => {
            let (key, mut groups) = (random.usize(..width), BTreeMap::new());
            rows.iter().for_each(|row| *groups.entry(row[key]).or_insert(0) += 1);
            let count =
                Measure::new("", AggregateFunction::Count, Vec::new(), Options::ANSI).unwrap();
            let plan = plan.aggregate(vec![(String::new(), long(key))], vec![count]).unwrap();
            Case(plan, groups.into_iter().map(|(key, count)| vec![key, Some(count)]).collect())
        }
        1 => {
            let Test(predicate, holds) = test(random, width, width, 1);
            rows.retain(|row| holds(row));
            Case(plan.filter(predicate).unwrap(), rows)
        }
        _ => Case(plan, rows),
    }
}

fn rows_of(query: &Query, inputs: Inputs) -> fusion::Result<Vec<Row>> {
    run(query.plan().clone(), inputs, 1).map(sorted)
}

fn with_any_statistics(plan: Plan, seed: u64) -> Query {
    let random = std::cell::RefCell::new(Rng::with_seed(seed));
    let catalog =
        |_: &str, _: &[Field]| Ok(Statistics::of_rows(10u64.pow(random.borrow_mut().u32(..7))));
    Query::new(plan, Vec::new()).unwrap().planned(&catalog).unwrap()
}

#[test]
fn any_order_gives_the_rows_of_nested_loops() {
    let rounds: u64 =
        std::env::var("FUSION_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let mut with_rows = 0;
    for seed in 0..300 * rounds {
        let (mut random, mut inputs) = (Rng::with_seed(seed), Inputs::new());
        let tables = if seed % 20 == 0 { 12 } else { random.usize(2..6) };
        let Case(plan, mut expected) = tree(&mut random, tables, &mut inputs);
        expected.sort();
        with_rows += u64::from(!expected.is_empty());
        let query = with_any_statistics(plan.clone(), seed);
        assert_eq!(
            rows_of(&query, inputs).unwrap(),
            expected,
            "seed {seed}:\n{plan}\n{}",
            query.plan()
        );
    }
    assert!(with_rows > 150 * rounds);
}

#[test]
fn a_test_that_can_fail_sees_only_joined_rows() {
    let column = |values: &[i64]| Arc::new(Int64Array::from(values.to_vec())) as _;
    let table = |values| {
        MemoryTable::new(vec![RecordBatch::try_from_iter([("n", column(values))]).unwrap()])
    };
    let inputs =
        Inputs::new().table("a", table(&[0, 2])).table("b", table(&[0, 2])).table("c", table(&[2]));
    let scan = |name| Plan::scan(name, vec![Field::new("n", DataType::Int64, false)]);
    let cross = on(JoinKind::Inner, Vec::new());
    let all = scan("a")
        .join_freely(scan("b"), cross.clone())
        .unwrap()
        .join_freely(scan("c"), cross)
        .unwrap();
    let divides = call("greater", &[call("quotient", &[literal(4), long(0)]), literal(1)]);
    let equal = |at| call("equal", &[long(at), long(at + 1)]);
    let plan = all.filter(call("and", &[equal(0), equal(1), divides])).unwrap();
    for seed in 0..20 {
        assert_eq!(
            rows_of(&with_any_statistics(plan.clone(), seed), inputs.clone()).unwrap(),
            [[Some(2); 3]]
        );
    }
}
