//! A result as a futures `Stream`.

use crate::{Batches, Compiled, Driver, Inputs, Progress};
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::SchemaRef;
use fusion_core::Result;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

/// After this many steps without a result, the stream lets other tasks have the thread.
const STEPS_PER_POLL: usize = 16;

/// The batches of a result. It ends after an error, and dropping it cancels the run.
pub struct BatchStream {
    schema: SchemaRef,
    work: Work,
}

enum Work {
    /// Done by the task that polls.
    Own(Box<Driver>),
    Threads(Batches),
    Failed,
}

impl Compiled {
    /// Starts a run that does its work in the task that polls it. While an input is pending, such
    /// as a [`ReaderTable::from_stream`](crate::ReaderTable::from_stream), so is the stream.
    pub fn stream(&self, inputs: Inputs) -> Result<BatchStream> {
        let work = Work::Own(Box::new(self.start(inputs)?));
        Ok(BatchStream { schema: self.arrow_schema().clone(), work })
    }
}

impl Batches {
    /// The same result as a stream, whose task only waits for the run's threads.
    pub fn into_stream(self) -> BatchStream {
        BatchStream { schema: self.schema(), work: Work::Threads(self) }
    }
}

impl BatchStream {
    /// The schema of its batches.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }
}

impl futures_core::Stream for BatchStream {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let driver = match &mut self.work {
            Work::Own(driver) => driver,
            Work::Threads(batches) => return batches.poll_item(cx),
            Work::Failed => return Poll::Ready(None),
        };
        for _ in 0..STEPS_PER_POLL {
            let item = match ready!(driver.poll_step(cx)) {
                Ok(Progress::Working) => continue,
                Ok(Progress::Done) => return Poll::Ready(None),
                Ok(Progress::Batch(batch)) => batch.to_arrow(&self.schema),
                Err(error) => Err(error),
            };
            if item.is_err() {
                self.work = Work::Failed;
            }
            return Poll::Ready(Some(item));
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}
