//! Sources that read what other pipelines have made.

use crate::executor::Executor;
use crate::{Batch, Column, Position, Progress, Selection, Source};
use fusion_core::{Error, Result};
use std::collections::VecDeque;

/// Something that makes whole batches, a bounded step at a time.
pub(crate) trait Stream: Send {
    fn step(&mut self) -> Result<Progress>;

    /// The place in the order of the batch that it last gave.
    fn morsel(&self) -> u64 {
        0
    }

    fn into_source(self) -> Box<dyn Source>
    where
        Self: Sized + 'static,
    {
        Box::new(StreamSource { stream: self, columns: Vec::new() })
    }
}

struct StreamSource<S> {
    stream: S,
    columns: Vec<Column>,
}

impl<S: Stream> Source for StreamSource<S> {
    fn advance(&mut self) -> Result<Option<Position>> {
        let Batch { rows, columns } = match self.stream.step()? {
            Progress::Batch(batch) => batch,
            Progress::Working => Batch { rows: 0, columns: Vec::new() },
            Progress::Done => return Ok(None),
        };
        self.columns = columns;
        Ok(Some(Position { rows, morsel: self.stream.morsel() }))
    }

    fn column(&mut self, index: usize, selection: Option<&Selection>) -> Result<Column> {
        let column = &self.columns[index];
        Ok(selection.map_or_else(|| column.clone(), |selection| column.take(selection)))
    }
}

/// One row with no columns, on which constants are computed.
#[derive(Default)]
pub(crate) struct OneRow {
    is_done: bool,
}

impl Stream for OneRow {
    fn step(&mut self) -> Result<Progress> {
        if std::mem::replace(&mut self.is_done, true) {
            return Ok(Progress::Done);
        }
        Ok(Progress::Batch(Batch { rows: 1, columns: Vec::new() }))
    }
}

/// Stands where a frame has no source.
pub(crate) struct NoSource;

impl Source for NoSource {
    fn advance(&mut self) -> Result<Option<Position>> {
        Ok(None)
    }

    fn column(&mut self, _: usize, _: Option<&Selection>) -> Result<Column> {
        Err(Error::Internal("a frame has no source".into()))
    }
}

/// Some rows of a pipeline. It is not stepped once they are out, so a later row cannot fail.
pub(crate) struct Limit {
    pub input: Executor,
    pub skip: u64,
    pub keep: u64,
}

impl Stream for Limit {
    fn step(&mut self) -> Result<Progress> {
        if self.keep == 0 {
            return Ok(Progress::Done);
        }
        let batch = match self.input.step()? {
            Progress::Batch(batch) => batch,
            other => return Ok(other),
        };
        let skipped = self.skip.min(batch.rows as u64);
        let kept = self.keep.min(batch.rows as u64 - skipped);
        (self.skip, self.keep) = (self.skip - skipped, self.keep - kept);
        Ok(Progress::Batch(batch.slice(skipped as usize, kept as usize)))
    }
}

/// Reads several sources, one after another.
pub(crate) struct Chain(VecDeque<Box<dyn Source>>);

impl Chain {
    /// Deals `sources` out to at most `workers` chains.
    pub fn deal(
        sources: impl Iterator<Item = Box<dyn Source>>,
        workers: usize,
    ) -> Vec<Box<dyn Source>> {
        let mut chains: Vec<Chain> = (0..workers).map(|_| Chain(VecDeque::new())).collect();
        sources
            .enumerate()
            .for_each(|(position, source)| chains[position % workers].0.push_back(source));
        chains
            .into_iter()
            .filter(|chain| !chain.0.is_empty())
            .map(|chain| Box::new(chain) as Box<dyn Source>)
            .collect()
    }
}

impl Source for Chain {
    fn advance(&mut self) -> Result<Option<Position>> {
        while let Some(source) = self.0.front_mut() {
            if let Some(position) = source.advance()? {
                return Ok(Some(position));
            }
            self.0.pop_front();
        }
        Ok(None)
    }

    fn column(&mut self, index: usize, selection: Option<&Selection>) -> Result<Column> {
        self.0[0].column(index, selection)
    }
}
