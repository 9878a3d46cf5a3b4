//! One run of a plan.

mod measures;

use crate::inputs::{self, Input};
use crate::plans::Plan;
use crate::stream::Stream;
use crate::wire::malformed;
use fusion::runtime::{Batch, Column, Reservation, shuffle::Writer};
use fusion::{DataType, Driver, Error, Progress, Result};
use measures::Measures;
use std::time::{Duration, Instant};

/// How long a step may keep the JVM from noticing that its task was cancelled.
const SLICE: Duration = Duration::from_millis(10);

/// A shuffle writes at least this much at a time, however short of memory it is.
const LEAST_LOT: usize = 2 << 20;

pub struct Run {
    /// Replaced by the error once the run has failed.
    driver: Result<Driver>,
    inputs: Vec<Input>,
    /// The batch that Java is reading.
    lent: Option<Batch>,
    types: Vec<DataType>,
    /// Takes the result in place of Java, which then reads its blocks.
    shuffle: Option<Writer>,
    /// Whether Java has been offered the writer's blocks.
    blocks_lent: bool,
    /// Counts the writer.
    held: Reservation,
    measures: Measures,
}

pub enum Status {
    /// The rows, then the addresses of each column's values and validity.
    Batch(Vec<i64>),
    Working,
    Done,
    /// The input at this position waits for a batch.
    Needs(usize),
}

/// Where the values and the validity of each flat column lie.
pub fn addresses(columns: &[Column]) -> impl Iterator<Item = i64> {
    let address = |bytes: &[u8]| bytes.as_ptr().expose_provenance() as i64;
    columns.iter().flat_map(move |own| [address(own.data()), own.validity().map_or(0, address)])
}

/// The columns at the positions that Java has named.
pub fn pick(columns: &[Column], positions: &[usize]) -> Result<Vec<Column>> {
    positions.iter().map(|&at| columns.get(at).cloned().ok_or_else(malformed)).collect()
}

impl Run {
    pub fn start(plan: &Plan, bindings: &[u8]) -> Result<Run> {
        let (bound, inputs, pool) = inputs::read(bindings, plan)?;
        let plan = plan.compiled();
        let types = plan.schema().iter().map(|field| field.data_type).collect();
        let measures = Measures::new(pool.clone());
        let driver = Ok(plan.start(bound.observe(measures.metrics()))?);
        Ok(Run {
            driver,
            inputs,
            lent: None,
            types,
            shuffle: None,
            blocks_lent: false,
            held: pool.reservation(),
            measures,
        })
    }

    pub fn shuffle(&mut self, description: &[u8]) -> Result<()> {
        self.shuffle = Some(crate::shuffle::writer(description, &self.types)?);
        Ok(())
    }

    pub fn blocks(&self) -> Result<&Writer> {
        let lent = self.shuffle.as_ref().filter(|_| self.blocks_lent);
        lent.ok_or_else(|| Error::Invalid("the last step gave no shuffle blocks".into()))
    }

    pub fn step(&mut self) -> Result<Status> {
        self.lent = None;
        if std::mem::take(&mut self.blocks_lent) {
            self.shuffle.iter_mut().for_each(Writer::clear);
            self.held.set(0);
        }
        if self.held.must_spill()
            && self.shuffle.as_ref().is_some_and(|own| own.bytes() >= LEAST_LOT)
        {
            return Error::catching_panics(|| self.lend_blocks());
        }
        let before = self.measures.totals();
        let status = Error::catching_panics(|| self.work());
        self.measures.add_since(before);
        status.inspect_err(|error| self.driver = Err(error.clone()))
    }

    fn work(&mut self) -> Result<Status> {
        let driver = self.driver.as_mut().map_err(|error| error.clone())?;
        let start = Instant::now();
        let batch = loop {
            match (driver.step()?, &mut self.shuffle) {
                (Progress::Batch(batch), None) => break batch,
                (Progress::Batch(batch), Some(writer)) => {
                    writer.push(&batch)?;
                    self.held.set(writer.bytes());
                    if writer.is_full() {
                        return self.lend_blocks();
                    }
                }
                (Progress::Done, _) => return self.lend_blocks(),
                (Progress::Working, _) => {}
            }
            if let Some(input) = self.inputs.iter().position(|input| input.stream.is_waiting()) {
                return Ok(Status::Needs(input));
            }
            // Java may raise the limit before the next step would spill.
            if start.elapsed() > SLICE || self.held.pool().is_over() {
                return Ok(Status::Working);
            }
        };
        let columns = batch.columns.iter().map(Column::flatten).collect();
        let lent = &self.lent.insert(Batch { rows: batch.rows, columns }).columns;
        Ok(Status::Batch([batch.rows as i64].into_iter().chain(addresses(lent)).collect()))
    }

    /// A batch that has the blocks' rows and no addresses. With no rows left, the run is done.
    fn lend_blocks(&mut self) -> Result<Status> {
        let Some(writer) = &mut self.shuffle else { return Ok(Status::Done) };
        writer.flush();
        let mut layout = vec![0; 1 + 2 * self.types.len()];
        layout[0] = (0..writer.partitions()).map(|p| writer.rows(p) as i64).sum();
        self.blocks_lent = layout[0] > 0;
        Ok(if self.blocks_lent { Status::Batch(layout) } else { Status::Done })
    }

    /// A failure here is also that of the next step.
    pub fn spill(&mut self) -> Result<()> {
        let before = self.measures.totals();
        let outcome = self.driver.as_mut().map_or(Ok(()), Driver::spill);
        self.measures.add_since(before);
        outcome
    }

    pub fn batch(&self) -> Result<Batch> {
        self.lent.clone().ok_or_else(|| Error::Invalid("the last step gave no batch".into()))
    }

    pub fn stream(&self, input: usize) -> Result<&Stream> {
        let missing = || Error::Invalid(format!("there is no input {input}"));
        Ok(&self.inputs.get(input).ok_or_else(missing)?.stream)
    }

    pub fn counts(&self) -> Vec<i64> {
        self.inputs.iter().flat_map(Input::counts).map(|count| count as i64).collect()
    }
}
