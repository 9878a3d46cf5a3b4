//! Safe code cannot break the engine, and results hold nothing but their own rows.

use crate::support::*;
use arrow_ipc::writer::StreamWriter;
use fusion::arrow_array::builder::{ListBuilder, StringViewBuilder};
use fusion::arrow_array::types::{Int32Type, IntervalDayTime};
use fusion::arrow_array::*;
use fusion::runtime::shuffle::{Partitioning, Writer, WriterOptions};
use fusion::runtime::{Host, Position, ScanRequest, Selection, Source, arrow::Body};
use fusion::{AggregateFunction, Batch, BatchTable, Column, DataType, Error, Expr, Inputs};
use fusion::{JoinKind, Options, Plan, Progress, Result, Scalar, SortOrder, Table, import_schema};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

const CANARY: &[u8; 8] = b"CANARY!!";

/// Rows with an odd `x` have the canary in every column. So have some NULLs in the other rows.
fn salted() -> RecordBatch {
    let rows = || 1..=200i64;
    let text = |x: i64| match (x % 2, x % 3) {
        (1, 0) => "CANARY!!".to_string(),
        (1, _) => format!("CANARY!! in row {x}"),
        (_, 0) => "short".to_string(),
        _ => format!("the text of row {x}, in Übersee"),
    };
    let is_valid = |x: &i64| x % 10 != 0;
    let nulls = || Some(rows().map(|x| is_valid(&x)).collect());
    let under_nulls = || rows().map(|x| if is_valid(&x) { x } else { 1 });
    let number = |x| if x % 2 == 1 { i64::from_le_bytes(*CANARY) } else { x };
    let numbers_with_nulls = Int64Array::new(under_nulls().map(number).collect(), nulls());
    let (offsets, bytes, _) = StringArray::from_iter_values(under_nulls().map(text)).into_parts();
    let views = StringViewArray::from_iter_values(rows().map(text));
    let codes =
        || Int32Array::from_iter((0..200).map(|row| is_valid(&(row as i64 + 1)).then_some(row)));
    let encoded = |values: ArrayRef| Arc::new(DictionaryArray::<Int32Type>::new(codes(), values));
    let mut lists = ListBuilder::new(StringViewBuilder::new());
    rows().for_each(|x| lists.append_value([Some(text(x)), None]));
    let inner =
        [("a", Arc::new(views.clone()) as _), ("b", Arc::new(numbers_with_nulls.clone()) as _)];
    let columns: [(_, ArrayRef); 8] = [
        ("x", numbers(rows())["x"].clone()),
        ("number", Arc::new(numbers_with_nulls)),
        ("offsets", Arc::new(StringArray::new(offsets, bytes, nulls()))),
        ("views", Arc::new(views.clone())),
        ("coded_text", encoded(Arc::new(views))),
        ("coded_number", encoded(Arc::new(Int64Array::from_iter_values(rows().map(number))))),
        ("list", Arc::new(lists.finish())),
        ("struct", Arc::new(StructArray::from(RecordBatch::try_from_iter(inner).unwrap()))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn has_canary(bytes: &[u8]) -> bool {
    bytes.windows(4).any(|window| window == &CANARY[..4])
}

fn written(batches: &[RecordBatch]) -> Vec<u8> {
    let mut writer = StreamWriter::try_new(Vec::new(), &batches[0].schema()).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

#[test]
fn written_results_hold_no_other_rows_bytes() {
    let batch = salted();
    assert!((1..8).all(|at| has_canary(&written(&[batch.project(&[at]).unwrap()]))));
    let all = |table| Plan::scan(table, import_schema(&batch.schema()).unwrap());
    let even = x().modulo(2).unwrap().equals(0).unwrap();
    let kept = || all("t").filter(even.clone()).unwrap();
    let named = |name| kept().col(name).unwrap().named(name);
    let masked = |(name, value): (String, Expr)| {
        let null = Expr::null(value.data_type());
        Expr::call("case", vec![even.clone(), value, null], Options::ANSI).unwrap().named(name)
    };
    let most = measure("most", AggregateFunction::Max, named("views").1);
    let shifted = scan("t").project(vec![x().times(2).unwrap().named("x")]).unwrap();
    let plans = [
        kept(),
        all("t").limit(1, Some(1)).unwrap(),
        kept().sort(vec![(x(), SortOrder::DESCENDING)]).unwrap(),
        kept().aggregate(vec![named("coded_text"), named("number")], vec![most]).unwrap(),
        join(shifted, all("t"), JoinKind::Left),
        all("t").project(["number", "views", "list"].map(named).map(masked).into()).unwrap(),
    ];
    for plan in plans {
        let (text, compiled) = (plan.to_string(), compile(plan));
        let mut driver = compiled.start(in_memory([batch.clone()])).unwrap();
        let mut steps = std::iter::repeat_with(|| driver.step().unwrap());
        let rows = steps.find(|step| !matches!(step, Progress::Working));
        let Some(Progress::Batch(rows)) = rows else { panic!("no rows from {text}") };
        let body = Body::new(&rows.columns, false).unwrap();
        assert!(!body.buffers.iter().any(|buffer| has_canary(buffer)), "{text}");

        // The results outlive their input, their run and their code.
        let results = compiled.run(in_memory([salted()]), 2).unwrap();
        drop((driver, compiled));
        assert!(!has_canary(&written(&results)), "{text}");
        let arrays = results.iter().flat_map(RecordBatch::columns);
        arrays.for_each(|array| array.to_data().validate_full().unwrap());
    }
}

#[test]
fn text_that_is_not_utf8_is_not_exported() {
    for bytes in [&b"\xff"[..], b"twelve byte\xc3", b"a long string that ends badly \xc3"] {
        let value = Scalar::Bytes(bytes.into());
        fails(Column::scalar(&value, DataType::String).to_arrow(), "not UTF-8");
        assert!(Column::scalar(&value, DataType::Binary).to_arrow().is_ok());
    }
}

/// A table and a host that give one column, whatever they are asked for.
#[derive(Clone)]
struct Stubborn(usize, Column);

impl Table for Stubborn {
    fn scan(&self, _: &ScanRequest, _: usize) -> Result<Vec<Box<dyn Source>>> {
        Ok(vec![Box::new(self.clone())])
    }
}

impl Source for Stubborn {
    fn advance(&mut self) -> Result<Option<Position>> {
        Ok(Some(Position { rows: self.0, morsel: 0 }))
    }

    fn column(&mut self, _: usize, _: Option<&Selection>) -> Result<Column> {
        Ok(self.1.clone())
    }
}

impl Host for Stubborn {
    fn evaluate(&self, _: u32, _: &Batch, _: DataType) -> Result<(Column, Option<Error>)> {
        Ok((self.1.clone(), None))
    }
}

fn longs(rows: usize) -> Column {
    Column::new(DataType::Int64, vec![0i64; rows])
}

#[test]
fn a_source_or_host_that_lies_is_an_error() {
    let run = |table| compile(evens()).run(Inputs::new().table("t", table), 1);
    let narrow = Column::new(DataType::Int8, vec![0i8; 9]);
    fails(run(Stubborn(4000, longs(1))), "gave 1 rows of i64 for 4000");
    fails(run(Stubborn(9, narrow.clone())), "gave 9 rows of i8 for 9 of i64");
    fails(run(Stubborn(usize::MAX, longs(1))), "a source gave a batch of");
    fails(run(Stubborn(1, longs(1).with_validity(Some(vec![0])))), "holds a NULL");

    let options = Options { host: Some(0), ..Options::ANSI };
    let hosted = Expr::call_as("host", vec![x()], DataType::Int64, options).unwrap();
    let compiled = compile(scan("t").project(vec![hosted.named("y")]).unwrap());
    for wrong in [longs(0), longs(10), narrow] {
        let inputs = in_memory([numbers(0..9)]).host(Stubborn(0, wrong));
        fails(compiled.run(inputs, 1), "the host's results do not match");
    }
}

#[test]
fn columns_and_batches_that_lie_are_refused() {
    let short = Batch { rows: 100, columns: vec![Column::scalar(&"a".into(), DataType::String)] };
    let options = WriterOptions { partitions: 1, columns: 1, memory: 1 << 20, compress: false };
    let writer = Writer::new(vec![DataType::String], Partitioning::RoundRobin(0), options);
    fails(writer.unwrap().push(&short), "1 rows of string for 100");
    fails(BatchTable::new(scan("t").schema().to_vec(), vec![short]), "for 100 of i64");
    fails(Column::encoded(vec![3], fusion::runtime::Dictionary::new(longs(3))), "outside");

    let halves = arrow_buffer::Buffer::from_vec(vec![0i64; 2]).slice_with_length(4, 8);
    let misaligned = arrow_buffer::ScalarBuffer::<IntervalDayTime>::from(halves);
    let attempts: [&dyn Fn() -> Column; 5] = [
        &|| Column::new(DataType::Int64, misaligned.clone()),
        &|| Column::new(DataType::String, vec![i128::MAX]),
        &|| Column::new(DataType::Boolean, vec![2u8]),
        &|| longs(1).slice(0, (1 << 61) + 1),
        &|| longs(1).take(&Selection::new(vec![1])),
    ];
    assert!(attempts.iter().all(|attempt| catch_unwind(AssertUnwindSafe(attempt)).is_err()));
}

#[test]
fn a_decimal_with_more_digits_than_its_type_is_refused() {
    let wide = |values: Vec<i128>, digits| -> ArrayRef {
        Arc::new(Decimal128Array::from(values).with_precision_and_scale(digits, 2).unwrap())
    };
    let copied = |column: ArrayRef| {
        let batch = RecordBatch::try_from_iter([("d", column)]).unwrap();
        let fields = import_schema(&batch.schema()).unwrap();
        let table = fusion::MemoryTable::new([batch]);
        compile(Plan::scan("t", fields)).run(Inputs::new().table("t", table), 1)
    };
    let most = 10i128.pow(20) - 1;
    for fitting in [wide(vec![-999, 999], 3), wide(vec![-most, most], 20)] {
        assert_eq!(copied(fitting.clone()).unwrap()[0].column(0), &fitting);
    }
    for column in [
        wide(vec![5, 1000], 3),
        wide(vec![5, -1000], 3),
        wide(vec![5, -most - 1], 20),
        Arc::new(Decimal32Array::from(vec![1000]).with_precision_and_scale(3, 2).unwrap()),
        Arc::new(Decimal64Array::from(vec![i64::MIN]).with_precision_and_scale(18, 2).unwrap()),
    ] {
        fails(copied(column), "does not fit decimal(");
    }
}
