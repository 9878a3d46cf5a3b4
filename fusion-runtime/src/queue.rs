//! Rows that wait, first in and first out.

use crate::spill::{SpillReader, Spiller};
use crate::{Batch, Pool, Reservation};
use fusion_core::{Result, invalid};
use std::collections::VecDeque;

/// Holds rows in memory, and on disk when its pool is short. The fields go from oldest to newest.
pub struct Queue {
    /// What is left of the batch that was taken from last.
    rest: Option<Batch>,
    spilled: VecDeque<SpillReader>,
    /// Batches with their bytes.
    kept: VecDeque<(Batch, usize)>,
    bytes: usize,
    spiller: Option<Spiller>,
    held: Reservation,
}

impl Queue {
    /// An empty queue.
    pub fn new(pool: &Pool) -> Queue {
        let (spilled, kept) = Default::default();
        Queue { rest: None, spilled, kept, bytes: 0, spiller: None, held: pool.reservation() }
    }

    /// Adds a [detached](Batch::detach) batch.
    pub fn push(&mut self, batch: Batch) -> Result<()> {
        if self.held.must_spill() {
            let spiller = match &mut self.spiller {
                Some(spiller) => spiller,
                none => none.insert(Spiller::undivided(self.held.pool(), batch.types())?),
            };
            self.kept.drain(..).try_for_each(|(batch, _)| spiller.push(&batch))?;
            self.spilled.extend(spiller.finish()?.iter().map(|rows| rows.reader()));
            self.bytes = 0;
        }
        let bytes = batch.bytes();
        self.kept.push_back((batch, bytes));
        self.bytes += bytes;
        self.held.set(self.bytes);
        Ok(())
    }

    /// Takes out the oldest `rows`, which are at least one.
    pub fn take(&mut self, mut rows: usize) -> Result<Batch> {
        let mut parts = Vec::new();
        while rows > 0 {
            let batch = self.pop()?;
            let taken = rows.min(batch.rows);
            parts.push(batch.slice(0, taken));
            self.rest = (taken < batch.rows).then(|| batch.slice(taken, batch.rows - taken));
            rows -= taken;
        }
        Batch::concat(parts)
    }

    fn pop(&mut self) -> Result<Batch> {
        if let Some(rest) = self.rest.take() {
            return Ok(rest);
        }
        while let Some(reader) = self.spilled.front_mut() {
            match reader.next_batch()? {
                Some(batch) => return Ok(batch),
                None => drop(self.spilled.pop_front()),
            }
        }
        // Its file has been read, and goes with it.
        self.spiller = None;
        let (batch, bytes) =
            self.kept.pop_front().ok_or_else(|| invalid!("more rows came back than were sent"))?;
        self.bytes -= bytes;
        self.held.set(self.bytes);
        Ok(batch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Column, SpillOptions};
    use fusion_core::DataType;

    #[test]
    fn rows_keep_their_order_through_spills() {
        let pool = Pool::new(100_000, SpillOptions::default());
        let (mut queue, mut taken) = (Queue::new(&pool), Vec::<i64>::new());
        for first in (0..400_000).step_by(4000) {
            let column = Column::new(DataType::Int64, Vec::<i64>::from_iter(first..first + 4000));
            queue.push(Batch { rows: 4000, columns: vec![column] }).unwrap();
            taken.extend(queue.take(1500).unwrap().columns[0].values::<i64>());
        }
        taken.extend(queue.take(250_000).unwrap().columns[0].values::<i64>());
        assert!(taken.into_iter().eq(0..400_000));
        assert!(pool.spilled() > 0 && queue.take(1).is_err());
    }
}
