//! Calls of the user's functions. Plain Rust gives the expected values.

use crate::table;
use fusion::arrow_array::types::Int32Type;
use fusion::arrow_array::{BinaryArray, DictionaryArray, Int32Array, Int64Array, StringArray};
use fusion::pipeline::{Date, Decimal};
use fusion::{Error, Fault, Inputs, Pipeline, Progress};
use std::cell::RefCell;
use std::sync::Arc;

const ROWS: i64 = 10_000;

fn numbers(values: impl IntoIterator<Item = Option<i64>>) -> Inputs {
    table("t", [("n", Arc::new(Int64Array::from_iter(values)))])
}

thread_local!(static SEEN: RefCell<Vec<i64>> = const { RefCell::new(Vec::new()) });

fn note(n: i64) -> i64 {
    SEEN.with_borrow_mut(|seen| seen.push(n));
    n
}

/// The rows that come out before the run's error, and that error.
fn until_failure(pipeline: impl Pipeline, inputs: Inputs) -> (usize, Error) {
    let (mut driver, mut rows) = (pipeline.start(inputs).unwrap(), 0);
    loop {
        match driver.step() {
            Ok(Progress::Batch(batch)) => rows += batch.rows,
            Ok(Progress::Working) => {}
            Ok(Progress::Done) => panic!("the run did not fail"),
            Err(error) => return (rows, error),
        }
    }
}

mod scoring {
    pub fn score(n: i64, name: &str) -> f64 {
        n as f64 / name.chars().count() as f64
    }

    pub fn label(n: Option<i64>, name: &str) -> Option<String> {
        (n != Some(3)).then(|| format!("{name} has {n:?}"))
    }
}

#[test]
fn strings_and_nulls_go_in_and_come_out() {
    fusion::pipeline! {
        use fn scoring::score(n: i64, name: &str) -> f64;

        struct Scores;
        use fn scoring::label(n: Option<i64>, name: &str) -> Option<String>;
        use fn str::trim as trimmed(text: &str) -> &str;

        from t { n: Option<i32>, name: String };
        select { score: score(n, &name), label: n.label(name), trimmed: name.trimmed() };
        sort by trimmed;
    }
    let input = |row: i32| {
        ((row % 7 > 0).then_some(row % 5), format!(" {row:05}{} ", "é".repeat(row as usize % 9)))
    };
    let (n, names): (Vec<_>, Vec<_>) = (0..ROWS as i32).map(input).unzip();
    let inputs = table(
        "t",
        [("n", Arc::new(Int32Array::from(n))), ("name", Arc::new(StringArray::from(names)))],
    );
    let result = Scores.run_typed(inputs, 2).unwrap();
    let rows: Vec<_> = result.iter().flat_map(|batch| batch.iter()).collect();
    assert_eq!(rows.len(), ROWS as usize);
    for (row, (n, name)) in rows.iter().zip((0..).map(input)) {
        let n = n.map(i64::from);
        assert_eq!(row.score, n.map(|n| scoring::score(n, &name)));
        assert_eq!(row.label, scoring::label(n, &name).as_deref());
        assert_eq!(row.trimmed, name.trim());
    }
}

#[test]
fn every_type_is_passed_as_its_rust_type() {
    fn later(day: Date, days: i8, really: bool) -> Date {
        Date { days: day.days + i32::from(days) * i32::from(really) }
    }
    fn doubled(price: Decimal<9, 2>) -> Decimal<30, 2> {
        Decimal { unscaled: 2 * price.unscaled }
    }
    fusion::pipeline! {
        struct Typed { day: Date, price: Decimal<5, 1> }
        use fn later(day: Date, days: i8, really: bool) -> Date;
        use fn doubled(price: Decimal<9, 2>) -> Decimal<30, 2>;
        use fn String::into_bytes(text: String) -> Vec<u8>;
        use fn f32::sqrt(x: f32) -> f32;
        use fn <bool as Default>::default() -> bool;

        from t { n: i64 };
        select {
            day: later(self.day, 2, n > 0),
            price: doubled(self.price) + doubled(0.01),
            bytes: into_bytes("more than twelve bytes"),
            root: sqrt(6.25),
            truth: !default(),
        };
    }
    let typed = Typed { day: "2024-02-28".parse().unwrap(), price: "2.5".parse().unwrap() };
    let result = typed.run_typed(numbers([Some(1)]), 1).unwrap();
    let row = result[0].iter().next().unwrap();
    assert_eq!(row.day.unwrap().to_string(), "2024-03-01");
    assert_eq!(row.price.unwrap().to_string(), "5.02");
    assert_eq!((row.bytes, row.root, row.truth), (&b"more than twelve bytes"[..], 2.5, true));
}

#[test]
fn a_function_sees_each_evaluated_row_once_and_nothing_else() {
    fusion::pipeline! {
        struct Guarded;
        use fn note(n: i64) -> i64;
        from t { n: Option<i64> };
        filter n.is_null() || n % 10 != 0;
        aggregate { total: sum(if n % 3 == 0 { 0 } else { note(n) }) };
    }
    let values = || (0..ROWS).map(|n| (n % 7 != 0).then_some(n));
    let expected: Vec<i64> = values().flatten().filter(|n| n % 10 != 0 && n % 3 != 0).collect();
    let result = Guarded.run_typed(numbers(values()), 1).unwrap();
    assert_eq!(result[0].total().value(0), expected.iter().sum::<i64>());
    assert_eq!(SEEN.take(), expected);

    fusion::pipeline! {
        struct Plain;
        use fn note(n: i64) -> i64;
        from t { n: i64 };
        select { m: note(n + 1) };
    }
    let entries = Arc::new(Int64Array::from(vec![10, 20, 30]));
    let encoded = DictionaryArray::<Int32Type>::new(vec![2, 0, 2].into(), entries);
    Plain.run(table("t", [("n", Arc::new(encoded))]), 1).unwrap();
    assert_eq!(SEEN.take(), [31, 11, 31]);

    let (rows, error) = until_failure(Plain, numbers([1, i64::MAX, 2].map(Some)));
    assert!(matches!(error, Error::Data { fault: Fault::Overflow, .. }), "{error}");
    assert_eq!((rows, SEEN.take()), (1, vec![2]));
}

#[test]
fn an_error_or_a_panic_fails_its_row() {
    fn checked(n: i64) -> Result<Decimal<4, 0>, Box<dyn std::error::Error>> {
        assert!(n != 7, "seven");
        Ok(Decimal { unscaled: u16::try_from(n)?.into() })
    }
    fusion::pipeline! {
        struct Checked;
        use fn checked(n: i64) -> Result<Decimal<4, 0>, Box<dyn std::error::Error>>;
        from t { n: i64 };
        select { m: checked(n) };
    }
    let cases = [
        (-1i64, u16::try_from(-1i64).unwrap_err().to_string()),
        (7, "it panicked: seven".into()),
        (10_000, "its result 10000 has more than 4 digits".into()),
    ];
    for (bad, why) in cases {
        let (rows, error) = until_failure(Checked, numbers([1, 2, bad, 3].map(Some)));
        assert!(matches!(error, Error::Data { fault: Fault::BadValue, .. }));
        assert_eq!((rows, error.to_string()), (2, format!("the function `checked` failed: {why}")));
    }
    let refusal = Checked::query().unwrap_err();
    assert!(
        matches!(&refusal, Error::Unsupported(what) if what.contains("`checked`")),
        "{refusal}"
    );
}

#[test]
fn a_str_is_always_utf8() {
    fusion::pipeline! {
        struct Empty;
        use fn str::is_empty(text: &str) -> bool;
        from t { bytes: Binary };
        filter is_empty(bytes as String);
    }
    let bytes = BinaryArray::from(vec![&b""[..], b"\xff"]);
    let (rows, error) = until_failure(Empty, table("t", [("bytes", Arc::new(bytes))]));
    assert!(rows == 1 && error.to_string().contains("not UTF-8"), "{error}");
}
