//! Times the execution models on one query, while one thing about it varies.
//!
//! The arguments are criterion's output folder, and any sweeps to choose.

mod by_hand;
mod query;
mod vectorised;
mod volcano;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, BenchmarkId, Criterion, SamplingMode, Throughput};
use fusion::{Compiled, Inputs, MemoryTable, Pipeline, jit};

use query::{Setting, Totals};

const USUAL: Setting =
    Setting { rows: 10_000_000, percent: 50, null_percent: 0, groups: 1, steps: 1 };

type Vary = fn(usize) -> Setting;
const SWEEPS: [(&str, &[usize], Vary); 5] = [
    ("rows", &[1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000], |rows| Setting {
        rows,
        ..USUAL
    }),
    ("selectivity", &[1, 10, 50, 100], |percent| Setting { percent: percent as i32, ..USUAL }),
    ("nulls", &[0, 10, 50, 90], |percent| Setting { null_percent: percent as u8, ..USUAL }),
    ("groups", &[4, 100, 10_000, 1_000_000], |groups| Setting { groups: groups as i32, ..USUAL }),
    ("depth", &[2, 8, 32], |operators| Setting { steps: operators / 2, ..USUAL }),
];

/// Defines the query with a step for each `*`, and with any `group by`.
macro_rules! pipeline {
    ($name:ident, [$($grouping:tt)*], $value:expr, * $($steps:tt)*) => {
        pipeline!($name, [$($grouping)*], ($value) * b + a, $($steps)*);
    };
    ($name:ident, [$($grouping:tt)*], $value:expr,) => {
        fusion::pipeline! {
            #[mode(legacy)]
            struct $name { percent: i32 }

            from facts { chance: i32, key: i32, a: Option<i64>, b: i64 };
            filter chance < self.percent;
            $($grouping)* aggregate { total: sum($value) };
        }
    };
}

pipeline!(OneStep, [], a, *);
pipeline!(FourSteps, [], a, ****);
pipeline!(SixteenSteps, [], a, ****************);
pipeline!(Grouped, [group by { key }], a, *);

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (folder, chosen) = arguments.split_first().context("name an output folder")?;
    let names = SWEEPS.map(|(name, ..)| name);
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("there is no sweep called {unknown:?}; choose from {}", names.join(", "));
    }
    let mut criterion = Criterion::default()
        .output_directory(Path::new(folder))
        .sample_size(10)
        .nresamples(2_000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400));
    for (name, points, vary) in SWEEPS {
        if !chosen.is_empty() && !chosen.iter().any(|own| own == name) {
            continue;
        }
        let mut group = criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat);
        for &point in points {
            let setting @ Setting { percent, .. } = vary(point);
            let table = setting.table();
            group.throughput(Throughput::Elements(setting.rows as u64));
            let expected = sorted(volcano::run(&setting, &table));
            let mut race = Race { group: &mut group, point, setting, table: &table, expected };
            match (setting.key(), setting.steps) {
                (Some(_), 1) => race.run::<1, _>(Grouped { percent }),
                (None, 1) => race.run::<1, _>(OneStep { percent }),
                (None, 4) => race.run::<4, _>(FourSteps { percent }),
                (None, 16) => race.run::<16, _>(SixteenSteps { percent }),
                _ => bail!("the macro has no pipeline for {name} = {point}"),
            }?;
        }
        group.finish();
    }
    Ok(())
}

struct Race<'a, 'c> {
    group: &'a mut BenchmarkGroup<'c, WallTime>,
    point: usize,
    setting: Setting,
    table: &'a [RecordBatch],
    expected: Totals,
}

impl Race<'_, '_> {
    fn run<const STEPS: usize, P: Pipeline>(&mut self, pipeline: P) -> Result<()> {
        let (setting, table) = (self.setting, self.table);
        self.time("volcano", || Ok(volcano::run(&setting, table)), sorted)?;
        self.time("vectorised", || vectorised::run(&setting, table), sorted)?;
        self.time("by-hand", || Ok(by_hand::run::<STEPS>(&setting, table)), sorted)?;

        let facts = MemoryTable::new(table.to_vec());
        let run = |compiled: &Compiled| {
            Ok(compiled.run(pipeline.bind(Inputs::new().table("facts", facts.clone())), 1)?)
        };
        self.time("macro", || run(P::compiled()?), totals)?;
        // With no code kept, each run plans and compiles.
        jit::set_cache_limit(0);
        self.time("jit-cold", || run(&jit::compile(&P::query()?)?), totals)?;
        jit::set_cache_limit(usize::MAX);
        let compiled = jit::compile(&P::query()?)?;
        self.time("jit-warm", || run(&compiled), totals)?;

        let id = BenchmarkId::new("memory", self.point);
        self.group.bench_function(id, |bencher| bencher.iter(|| by_hand::read(&setting, table)));
        Ok(())
    }

    fn time<T>(
        &mut self,
        model: &str,
        run: impl Fn() -> Result<T>,
        answer: fn(T) -> Totals,
    ) -> Result<()> {
        ensure!(
            answer(run()?) == self.expected,
            "{model} disagrees with volcano at {}",
            self.point
        );
        self.group
            .bench_function(BenchmarkId::new(model, self.point), |bencher| bencher.iter(&run));
        Ok(())
    }
}

fn sorted(mut totals: Totals) -> Totals {
    totals.sort_unstable();
    totals
}

fn totals(batches: Vec<RecordBatch>) -> Totals {
    let rows = batches.iter().flat_map(|batch| {
        let keys = batch.column_by_name("key").map(|keys| keys.as_primitive::<Int32Type>());
        let totals = batch["total"].as_primitive::<Int64Type>().iter().enumerate();
        totals.map(move |(row, total)| (keys.map_or(0, |keys| keys.value(row)), total))
    });
    sorted(rows.collect())
}
