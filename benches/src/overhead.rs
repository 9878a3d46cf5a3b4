//! What one call costs beyond its rows, for each way to run a compiled query on a small batch.

use anyhow::{Result, ensure};
use arrow_array::{Int64Array, RecordBatch, cast::AsArray, types::Int64Type};
use fusion::{Compiled, Inputs, MemoryTable, Pipeline, Projector, import_schema, jit};
use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

fusion::pipeline! {
    struct Project { least: i64 }
    from t { a: i64, b: i64 };
    filter a >= self.least && b < 7;
    select { answer: a * 3 + b, other: a - 1 };
}

fusion::pipeline! {
    struct Sum { least: i64 }
    from t { a: i64, b: i64 };
    filter a >= self.least && b < 7;
    aggregate { answer: sum(a * 3 + b), rows: count() };
}

fusion::pipeline! {
    struct Group { least: i64 }
    from t { a: i64, b: i64 };
    filter a >= self.least && b < 7;
    group by { b } aggregate { answer: sum(a * 3 + b), rows: count() };
}

const CALLS: u32 = 500;
const ROUNDS: usize = 40;

fn main() -> Result<()> {
    println!("| way | 1 row | 1,000 rows | 2,000 rows | overhead |\n|---|---|---|---|---|");
    runs("filter and project", |least| Project { least })?;
    runs("filter and sum", |least| Sum { least })?;
    runs("filter and group", |least| Group { least })?;

    let tables = Project { least: 0 }.bind(Inputs::new());
    let mut pusher = Project::compiled()?.pusher("t", tables)?;
    measure("`Pusher`, filter and project", 7, |batch| pusher.push(batch.clone())?.collect())?;

    let fields = import_schema(&batch(0)?.schema())?;
    let [a, b] = ["a", "b"].map(|name| fusion::Expr::col(name, &fields));
    let projector = Projector::new(fields, vec![a?.times(3)?.plus(b?)?.named("answer")])?;
    measure("`Projector`", i64::MAX, |batch| Ok(vec![projector.evaluate(batch)?]))
}

/// Times whole runs, each with its own table and another parameter than the last.
fn runs<P: Pipeline>(name: &str, with: fn(i64) -> P) -> Result<()> {
    let emitted: [(_, Compiled); 2] =
        [("macro", P::compiled()?.clone()), ("JIT", jit::compile(&P::query()?)?)];
    for (emitter, compiled) in emitted {
        let mut least = 0;
        measure(&format!("`run`, {name}, {emitter}"), 7, |batch| {
            least = -1 - least;
            let tables = Inputs::new().table("t", MemoryTable::new([batch.clone()]));
            compiled.run(with(least).bind(tables), 1)
        })?;
    }
    Ok(())
}

fn batch(rows: i64) -> Result<RecordBatch> {
    let column =
        |value: fn(i64) -> i64| Arc::new(Int64Array::from_iter_values((0..rows).map(value)));
    Ok(RecordBatch::try_from_iter([("a", column(|n| n) as _), ("b", column(|n| n % 10) as _)])?)
}

/// Prints microseconds a call. The overhead is what 1,000 rows take, less what 1,000 more add.
/// `call` must give `a * 3 + b` for the rows whose `b` is below `bound`, or their sums.
fn measure(
    name: &str,
    bound: i64,
    mut call: impl FnMut(&RecordBatch) -> fusion::Result<Vec<RecordBatch>>,
) -> Result<()> {
    if std::env::args().nth(1).is_some_and(|wanted| !name.contains(&wanted)) {
        return Ok(());
    }
    let (batches, mut best) = ([batch(1)?, batch(1000)?, batch(2000)?], [f64::MAX; 3]);
    let answers =
        |batch: &RecordBatch| batch["answer"].as_primitive::<Int64Type>().values().to_vec();
    let total: i64 = call(&batches[1])?.iter().flat_map(answers).sum();
    let expected: i64 = (0..1000).filter(|n| n % 10 < bound).map(|n| n * 3 + n % 10).sum();
    ensure!(total == expected, "{name} gives {total}, not {expected}");
    for _ in 0..ROUNDS {
        for (batch, best) in batches.iter().zip(&mut best) {
            let start = Instant::now();
            (0..CALLS).try_for_each(|_| call(black_box(batch)).map(|own| drop(black_box(own))))?;
            *best = best.min(start.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS));
        }
    }
    let [one, thousand, twice] = best;
    let overhead = thousand - (twice - thousand);
    println!("| {name} | {one:.2} | {thousand:.2} | {twice:.2} | {overhead:.2} |");
    Ok(())
}
