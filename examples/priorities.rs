//! Several queries share one thread by priority: `cargo run --example priorities`.
//!
//! A step is a bounded piece of work, so a scheduler is a loop that picks whose turn it is. This one
//! gives each query time in proportion to its weight.

use fusion::{AggregateFunction, DataType, Driver, Field, Inputs, Measure, Options, Plan};
use fusion::{Progress, Query, RangeTable, Result};
use std::time::{Duration, Instant};

struct Job {
    name: &'static str,
    weight: u32,
    driver: Driver,
    used: Duration,
}

fn main() -> Result<()> {
    // SELECT sum(n % 7) FROM numbers
    let numbers = Plan::scan("numbers", vec![Field::new("n", DataType::Int64, false)]);
    let rest = numbers.col("n")?.modulo(7)?;
    let total = Measure::new("total", AggregateFunction::Sum, vec![rest], Options::ANSI)?;
    let query = Query::new(numbers.aggregate(vec![], vec![total])?, vec![])?;
    let compiled = fusion::jit::compile(&query)?;

    let mut jobs = Vec::new();
    for (name, weight) in [("backfill", 1), ("report", 4), ("dashboard", 16)] {
        let table = RangeTable { first: 0, step: 1, count: 20_000_000 };
        let driver = compiled.start(Inputs::new().table("numbers", table))?;
        jobs.push(Job { name, weight, driver, used: Duration::ZERO });
    }

    let started = Instant::now();
    while let Some(next) = (0..jobs.len()).min_by_key(|&at| jobs[at].used / jobs[at].weight) {
        let (job, turn) = (&mut jobs[next], Instant::now());
        let progress = job.driver.step()?;
        job.used += turn.elapsed();
        match progress {
            Progress::Batch(rows) => println!(
                "{} (weight {}) has its answer after {:.0?}: {}",
                job.name,
                job.weight,
                started.elapsed(),
                rows.columns[0].get(0)
            ),
            Progress::Working => {}
            Progress::Done => drop(jobs.swap_remove(next)),
        }
    }
    Ok(())
}
