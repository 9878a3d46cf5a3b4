//! Futures streams, in and out.

use crate::support::*;
use fusion::arrow_array::RecordBatch;
use fusion::{AggregateFunction, BatchStream, Error, Inputs, Pool, RangeTable, ReaderTable};
use fusion::{BatchTable, JoinKind};
use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::executor::block_on_stream;
use futures::{StreamExt, stream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

impl Wakes {
    fn poll(
        self: &Arc<Self>,
        stream: &mut BatchStream,
    ) -> Poll<Option<Result<RecordBatch, Error>>> {
        self.0.store(0, Relaxed);
        stream.poll_next_unpin(&mut Context::from_waker(&Waker::from(self.clone())))
    }

    fn is_woken(&self) -> bool {
        self.0.load(Relaxed) > 0
    }
}

fn channel() -> (UnboundedSender<RecordBatch>, Inputs) {
    let (sender, receiver) = unbounded();
    let table = ReaderTable::from_stream(numbers([]).schema(), receiver.map(Ok::<_, Error>));
    (sender, Inputs::new().table("t", table))
}

#[test]
fn a_stream_sleeps_until_its_input_has_more() {
    let ((sender, inputs), task) = (channel(), Arc::<Wakes>::default());
    // The limit puts the scan in a pipeline within another.
    let mut stream = compile(evens().limit(0, Some(100)).unwrap()).stream(inputs).unwrap();
    for start in [0, 4, 8] {
        assert!(task.poll(&mut stream).is_pending() && !task.is_woken());
        sender.unbounded_send(numbers(start..start + 4)).unwrap();
        assert!(task.is_woken());
        let Poll::Ready(batch) = task.poll(&mut stream) else { panic!("a batch is ready") };
        assert_eq!(values(batch), [start, start + 2]);
    }
    drop(sender);
    assert!(matches!(task.poll(&mut stream), Poll::Ready(None)));
}

#[test]
fn cancelling_wakes_a_stream() {
    let ((_sender, inputs), task, pool) = (channel(), Arc::<Wakes>::default(), Pool::default());
    let mut stream = compile(evens()).stream(inputs.pool(pool.clone())).unwrap();
    assert!(task.poll(&mut stream).is_pending());
    pool.cancel();
    assert!(task.is_woken());
    assert!(matches!(task.poll(&mut stream), Poll::Ready(Some(Err(Error::Cancelled)))));
    assert!(matches!(task.poll(&mut stream), Poll::Ready(None)));
}

#[test]
fn a_long_computation_lets_other_tasks_run() {
    let endless = Inputs::new().table("t", RangeTable { first: 0, step: 1, count: u64::MAX });
    let most = measure("most", AggregateFunction::Max, x());
    let compiled = compile(scan("t").aggregate(vec![], vec![most]).unwrap());
    let task = Arc::<Wakes>::default();
    assert!(task.poll(&mut compiled.stream(endless).unwrap()).is_pending() && task.is_woken());
}

#[test]
fn a_stream_does_not_wait_for_a_run_that_is_building_its_table() {
    let known = BatchTable::from_arrow(&numbers([]).schema(), [numbers([1, 5])]).unwrap();
    let inputs = in_memory([numbers(0..3)]).table("known", known);
    let compiled = compile(join(scan("t"), scan("known"), JoinKind::Semi));
    let mut paused = compiled.start(inputs.clone()).unwrap();
    paused.step().unwrap();
    let polled = Arc::<Wakes>::default().poll(&mut compiled.stream(inputs).unwrap());
    let Poll::Ready(batch) = polled else { panic!("nothing is pending") };
    assert_eq!(values(batch), [1]);
}

#[test]
fn threads_wait_for_a_stream_and_feed_one() {
    let (sender, inputs) = channel();
    let mut stream = block_on_stream(compile(evens()).batches(inputs, 3).unwrap().into_stream());
    for start in (0..100).step_by(2) {
        sender.unbounded_send(numbers(start..start + 2)).unwrap();
        assert_eq!(values(stream.next()), [start]);
    }
    drop(sender);
    assert!(stream.next().is_none());
}

#[test]
fn a_streams_error_ends_the_run() {
    let failing = stream::iter([Ok(numbers(0..4)), Err("the socket closed")]);
    let table = ReaderTable::from_stream(numbers([]).schema(), failing);
    let stream = compile(evens()).stream(Inputs::new().table("t", table)).unwrap();
    let mut items: Vec<_> = block_on_stream(stream).collect();
    fails(items.pop().unwrap(), "the reader of an input failed: the socket closed");
    assert_eq!(values(items), [0, 2]);
}
