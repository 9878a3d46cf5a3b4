//! Plans that real producers wrote.

use crate::{data, run, run_with};
use fusion::{Error, Inputs, parquet::ParquetTable};
use fusion_substrait::{INPUT_TABLE, expressions_from_bytes, from_bytes, from_json};
use std::{fs, path::Path};

fn answer(name: &str) -> String {
    fs::read_to_string(data(&format!("{name}.txt"))).unwrap()
}

#[test]
fn datafusion_plans_give_its_answers() {
    for name in ["q01-datafusion", "q06-datafusion", "expressions-datafusion"] {
        let query = from_bytes(&fs::read(data(&format!("{name}.pb"))).unwrap()).unwrap();
        assert_eq!(run(&query).unwrap(), answer(name), "{name}");
    }
}

fn edges(name: &str) -> Inputs {
    Inputs::new().table(name, ParquetTable::open(data("edges.parquet")).unwrap())
}

#[test]
fn datafusions_functions_keep_their_meanings() {
    let queries = fs::read_to_string(data("datafusion.sql")).unwrap();
    for name in queries.lines().filter_map(|line| line.strip_prefix("-- ")) {
        let query = from_bytes(&fs::read(data(&format!("datafusion/{name}.pb"))).unwrap());
        let rows = query.and_then(|query| run_with(&query, edges("edges")));
        let expected = answer(&format!("datafusion/{name}"));
        assert_eq!(rows.unwrap_or_else(|error| error.to_string()), expected, "{name}");
    }
}

#[test]
fn pyarrows_expressions_give_its_answers() {
    let query = expressions_from_bytes(&fs::read(data("extended-pyarrow.pb")).unwrap()).unwrap();
    let names: Vec<&str> = query.plan().schema().iter().map(|field| &*field.name).collect();
    assert_eq!(names, ["less", "above", "same", "none"]);
    assert_eq!(run_with(&query, edges(INPUT_TABLE)).unwrap(), answer("extended-pyarrow"));
}

#[test]
fn a_plan_with_changed_bytes_runs_or_is_refused() {
    let rounds: usize =
        std::env::var("FUSION_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let (mut random, mut ran) = (fastrand::Rng::with_seed(1), 0);
    for name in ["q01-datafusion", "q06-datafusion", "expressions-datafusion"] {
        let clean = fs::read(data(&format!("{name}.pb"))).unwrap();
        for _ in 0..300 * rounds {
            let (mut bytes, at) = (clean.clone(), random.usize(..clean.len()));
            bytes[at] = if random.bool() { random.u8(..) } else { bytes[at].wrapping_add(1) };
            let outcome = from_bytes(&bytes).and_then(|query| run(&query));
            assert!(!matches!(outcome, Err(Error::Internal(_))), "{name}, byte {at}: {outcome:?}");
            ran += usize::from(outcome.is_ok());
        }
    }
    assert!((10..800).contains(&(ran / rounds)), "{ran}");
}

#[test]
fn duckdb_and_isthmus_plans_give_duckdbs_answers() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/substrait");
    if !folder.is_dir() {
        return;
    }
    let read = |name: &str| fs::read_to_string(folder.join(format!("{name}.json"))).unwrap();
    for (plan, expected) in [
        ("q01-duckdb", "q01-duckdb"),
        ("q01-isthmus", "q01-isthmus"),
        ("q06-duckdb", "q06"),
        ("q06-isthmus", "q06"),
    ] {
        let from_windows = format!("\u{feff}{}", read(plan).replace('\n', "\r\n"));
        assert_eq!(run(&from_json(&from_windows).unwrap()).unwrap(), answer(expected), "{plan}");
    }
}

#[test]
fn damaged_plans_never_panic() {
    let plan = fs::read(data("expressions-datafusion.pb")).unwrap();
    for at in 0..plan.len() {
        let mut changed = plan.clone();
        changed[at] ^= 1 << (at % 8);
        for damaged in [&changed, &plan[..at]] {
            assert!(!matches!(from_bytes(damaged), Err(Error::Internal(_))), "byte {at}");
        }
    }
}
