//! Readers in, a reader out, and the host's threads and memory.

use crate::support::*;
use fusion::arrow_array::{Int32Array, RecordBatch};
use fusion::arrow_schema::ArrowError;
use fusion::runtime::Job;
use fusion::{AggregateFunction, Error, HostMemory, Inputs, JoinKind, Metrics, Plan, Pool};
use fusion::{RangeTable, ReaderTable, SortOrder, SpillOptions, Table};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

fn inputs(table: ReaderTable) -> Inputs {
    Inputs::new().table("t", table)
}

#[test]
fn rows_keep_their_order_on_any_threads() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut ends: Vec<i64> = (0..200).map(|_| random.i64(0..100_000)).chain([0, 300_000]).collect();
    ends.sort();
    let batches: Vec<_> = ends.windows(2).map(|own| numbers(own[0]..own[1])).collect();
    let (compiled, expected) = (compile(evens()), Vec::from_iter((0..300_000).step_by(2)));
    for threads in [1, 2, 5] {
        let read = || inputs(reader(batches.clone().into_iter().map(Ok)).0);
        assert_eq!(column(&compiled.run(read(), threads).unwrap(), 0), expected);
        assert_eq!(values(compiled.batches(read(), threads).unwrap()), expected);
        assert_eq!(
            values(compiled.batches(in_memory(batches.clone()), threads).unwrap()),
            expected
        );
    }
}

#[test]
fn several_pipelines_give_what_a_run_gives() {
    let count = measure("count", AggregateFunction::Count, x());
    let groups = evens().aggregate(vec![x().modulo(30_000).unwrap().named("x")], vec![count]);
    let joined = join(scan("t"), groups.unwrap(), JoinKind::Semi);
    let compiled = compile(joined.sort(vec![(x(), SortOrder::DESCENDING)]).unwrap());
    for threads in [1, 3] {
        let (table, read) = reader(counting(1000).take(100).map(Ok));
        let result = values(compiled.batches(inputs(table), threads).unwrap());
        assert!(result.into_iter().eq((0..15_000).rev().map(|n| 2 * n)));
        assert_eq!(read.load(Relaxed), 100);
    }
}

#[test]
fn a_limit_stops_reading() {
    let (table, read) = reader(counting(10).map(Ok));
    let result = compile(evens().limit(0, Some(12)).unwrap()).run(inputs(table), 4).unwrap();
    assert!(column(&result, 0).into_iter().eq((0..24).step_by(2)));
    assert_eq!(read.load(Relaxed), 3);
}

#[test]
fn an_endless_reader_is_read_only_a_little_ahead_and_let_go() {
    let alive = Arc::new(Mutex::new(Vec::new()));
    let noted = alive.clone();
    let note = move |batch: &RecordBatch| noted.lock().unwrap().push(Arc::downgrade(&batch["x"]));
    let (table, read) = reader(counting(10).inspect(note).map(Ok));
    let mut batches = compile(evens()).batches(inputs(table), 2).unwrap();
    for taken in 1..=2000 {
        batches.next_batch().unwrap().unwrap();
        assert!(read.load(Relaxed) < taken + 50);
    }
    let held = || alive.lock().unwrap().iter().filter(|array| array.strong_count() > 0).count();
    assert!(held() < 10);
    batches.stop();
    assert_eq!((held(), Arc::strong_count(&read)), (0, 1));
}

#[test]
fn each_result_comes_before_the_next_input_is_sent() {
    let (sender, receiver) = mpsc::channel();
    let table = reader(receiver.into_iter()).0;
    let mut batches = compile(evens()).batches(inputs(table), 4).unwrap();
    assert!(!batches.wait(Duration::from_millis(1)));
    for start in (0..400).step_by(2) {
        sender.send(Ok(numbers(start..start + 2))).unwrap();
        assert_eq!(values(batches.next()), [start]);
    }
    drop(sender);
    assert!(batches.wait(Duration::MAX) && batches.next().is_none());
}

#[test]
fn a_reader_that_fails_or_lies_is_an_error_after_the_earlier_rows() {
    let narrow = Arc::new(Int32Array::from(vec![1]));
    let wrong = |name| RecordBatch::try_from_iter([(name, narrow.clone() as _)]);
    let cases: [(&dyn Fn() -> _, _); 4] = [
        (&|| Err(ArrowError::CsvError("line 7".into())), "input failed: Csv error: line 7"),
        (&|| wrong("x"), "\"x\" of Int32 where its reader's schema has \"x\" of Int64"),
        (&|| wrong("y"), "the column \"y\""),
        (&|| numbers([1]).project(&[]), "0 columns, but its reader's schema has 1"),
    ];
    for (last, message) in cases {
        let table = || inputs(reader(counting(10).take(30).map(Ok).chain([last()])).0);
        fails(compile(evens()).run(table(), 3), message);
        let mut items: Vec<_> = compile(evens()).batches(table(), 3).unwrap().collect();
        fails(items.pop().unwrap(), message);
        assert!(values(items).into_iter().eq((0..300).step_by(2)));
    }
    let table = reader(std::iter::from_fn(|| panic!("on purpose"))).0;
    fails(compile(evens()).run(inputs(table), 2), "it panicked: on purpose");
}

#[test]
fn a_reader_serves_one_run() {
    let table = reader(counting(2).take(2).map(Ok)).0;
    let twice = compile(Plan::union(vec![scan("t"), scan("t")]).unwrap());
    let mut result = column(&twice.run(inputs(table.clone()), 1).unwrap(), 0);
    result.sort();
    assert_eq!(result, [0, 0, 1, 1, 2, 2, 3, 3]);
    fails(twice.run(inputs(table), 1), "an earlier run has used up");
}

#[test]
fn a_reader_counts_its_rows_if_they_end_soon() {
    let table = reader(counting(10).take(3).map(Ok)).0;
    assert_eq!(table.statistics(&[]).unwrap().rows, Some(30));
    assert_eq!(column(&compile(scan("t")).run(inputs(table), 1).unwrap(), 0).len(), 30);
    let (endless, read) = reader(std::iter::repeat(numbers(0..1 << 17)).map(Ok));
    assert!(endless.statistics(&[]).unwrap().rows > Some(1 << 30));
    assert_eq!(read.load(Relaxed), 64);
}

#[test]
fn a_failing_row_follows_those_before_it() {
    let ratio = x().modulo(x().minus(200_000).unwrap()).unwrap();
    let compiled = compile(scan("t").project(vec![x().named("x"), ratio.named("r")]).unwrap());
    let range = Inputs::new().table("t", RangeTable { first: 0, step: 1, count: u64::MAX });
    let mut batches = compiled.batches(range, 3).unwrap();
    let before = std::iter::from_fn(|| batches.next_batch().ok().flatten()).collect::<Vec<_>>();
    assert!(column(&before, 0).into_iter().eq(0..200_000));
    assert!(matches!(batches.next_batch(), Err(Error::Data { .. })));
}

#[test]
fn dropping_a_reader_cancels_its_run_alone() {
    let pool = Pool::default();
    let endless = RangeTable { first: 0, step: 1, count: u64::MAX };
    let endless = Inputs::new().table("t", endless).pool(pool.clone());
    let most = measure("most", AggregateFunction::Max, x());
    let compiled = compile(scan("t").aggregate(vec![], vec![most]).unwrap());
    compiled.batches(endless.clone(), 2).unwrap().stop();
    assert!(pool.used() == 0 && !pool.is_cancelled());
    let mut batches = compiled.batches(endless, 2).unwrap();
    pool.cancel();
    assert!(matches!(batches.next_batch(), Err(Error::Cancelled)));
}

#[test]
fn a_hosts_pool_may_be_small_idle_or_shut() {
    let (compiled, expected) = (compile(evens()), Vec::from_iter((0..100_000).step_by(2)));
    let table = || in_memory(counting(1000).take(100));
    let (jobs, queue) = mpsc::channel::<Job>();
    let spawn = move |job| jobs.send(job).unwrap();
    // Nobody serves the queue yet.
    let result = compiled.run(table().threads(spawn.clone()), 4).unwrap();
    assert_eq!(column(&result, 0), expected);
    let only = std::thread::spawn(|| queue.into_iter().map(|job| job()).count());
    assert_eq!(values(compiled.batches(table().threads(spawn), 4).unwrap()), expected);
    assert!(only.join().unwrap() >= 3 + 4);
    let mut shut = compiled.batches(table().threads(drop::<Job>), 2).unwrap();
    fails(shut.next_batch(), "dropped a job");
}

#[test]
fn metrics_count_each_pipelines_rows() {
    let metrics = Arc::new(Metrics::new());
    let count = measure("count", AggregateFunction::Count, x());
    let groups = evens().aggregate(vec![x().modulo(10).unwrap().named("x")], vec![count]);
    let observed = in_memory(counting(1000).take(9)).observe(metrics.clone());
    compile(groups.unwrap()).run(observed, 2).unwrap();
    let pipelines = metrics.pipelines();
    let rows = pipelines.iter().map(|own| (own.table.as_deref(), own.rows_in, own.rows_out));
    assert_eq!(Vec::from_iter(rows), [(Some("t"), 9000, 4500), (None, 5, 5)]);
    assert!(pipelines.iter().all(|own| !own.time.is_zero()));
}

struct Budget {
    left: AtomicUsize,
}

impl HostMemory for Budget {
    fn reserve(&self, bytes: usize) -> bool {
        self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok()
    }

    fn release(&self, bytes: usize) {
        self.left.fetch_add(bytes, Relaxed);
    }
}

#[test]
fn a_run_spills_when_the_host_refuses_memory() {
    let compiled = compile(scan("t").sort(vec![(x(), SortOrder::DESCENDING)]).unwrap());
    for (bytes, spills) in [(1 << 30, false), (400_000, true)] {
        let budget = Arc::new(Budget { left: bytes.into() });
        let pool = Pool::hosted(budget.clone(), SpillOptions::default());
        let result = compiled.run(in_memory(counting(5000).take(20)).pool(pool.clone()), 2);
        assert!(column(&result.unwrap(), 0).into_iter().eq((0..100_000).rev()));
        assert_eq!((pool.spilled() > 0, budget.left.load(Relaxed)), (spills, bytes));
    }
}
