//! An aggregate that lives across calls, and whose state can be saved.

use crate::{Compiled, Inputs, MemoryTable, Pusher, Query, Result, jit};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

/// A grouped query that is given its rows a batch at a time.
///
/// Its state is Arrow batches of keys and buffers, which can be stored or sent, and merged into any
/// aggregation of the same query. After an error it has lost rows, and every call fails.
pub struct Aggregation {
    parts: Parts,
    /// Groups the rows since the state was last needed.
    rows: Option<Pusher>,
    /// Merges the states that came before those.
    states: Option<Pusher>,
    failure: Result<()>,
}

#[derive(Clone)]
struct Parts {
    partial: Compiled,
    merge: Compiled,
    finish: Compiled,
    table: String,
    inputs: Inputs,
}

impl Aggregation {
    /// Compiles a query that aggregates the rows of `table`, perhaps after filters, projections and
    /// joins with the tables in `inputs`. Any operators may follow that aggregate.
    pub fn new(query: &Query, table: &str, inputs: Inputs) -> Result<Self> {
        let split = query.split_at_aggregate(table)?;
        Ok(Self::of(Parts {
            partial: jit::compile(&inputs.plan_pushed(&split.partial, table)?)?,
            merge: jit::compile(&split.merge)?,
            finish: jit::compile(&inputs.plan_pushed(&split.finish, table)?)?,
            table: table.into(),
            inputs,
        }))
    }

    fn of(parts: Parts) -> Self {
        Aggregation { parts, rows: None, states: None, failure: Ok(()) }
    }

    /// An aggregation of the same query that has seen no rows. It shares the compiled code.
    pub fn fresh(&self) -> Self {
        Self::of(self.parts.clone())
    }

    /// The schema of its state.
    pub fn state_schema(&self) -> &SchemaRef {
        self.parts.merge.arrow_schema()
    }

    /// The schema of its result.
    pub fn schema(&self) -> &SchemaRef {
        self.parts.finish.arrow_schema()
    }

    /// Adds rows.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.attempt(|own| own.parts.feed(&own.parts.partial, &mut own.rows, batch))
    }

    /// Adds the rows that `state` stands for, after its own. That restores a fresh aggregation.
    pub fn merge(&mut self, state: impl IntoIterator<Item = RecordBatch>) -> Result<()> {
        self.attempt(|own| own.flush().and_then(|()| own.add_states(state)))
    }

    /// Returns its state, with a row for each group, and starts again from no rows.
    pub fn take_state(&mut self) -> Result<Vec<RecordBatch>> {
        self.attempt(|own| {
            if own.states.is_some() {
                own.flush()?;
            }
            let last = own.states.take().or_else(|| own.rows.take());
            let state = last.map_or(Ok(Vec::new()), |mut run| run.finish().collect());
            // The two halves may differ on which columns can be NULL.
            let relabel = |batch: RecordBatch| {
                RecordBatch::try_new(own.state_schema().clone(), batch.columns().to_vec())
                    .map_err(|error| crate::Error::Internal(error.to_string()))
            };
            state?.into_iter().map(relabel).collect()
        })
    }

    /// Returns its state, and goes on from there.
    pub fn state(&mut self) -> Result<Vec<RecordBatch>> {
        let state = self.take_state()?;
        self.merge(state.iter().cloned()).map(|()| state)
    }

    /// The query's result for the rows so far. It can take more afterwards.
    pub fn result(&mut self) -> Result<Vec<RecordBatch>> {
        let state = self.state()?;
        self.parts.result(state)
    }

    /// The query's result.
    pub fn finish(mut self) -> Result<Vec<RecordBatch>> {
        let state = self.take_state()?;
        self.parts.result(state)
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.failure.clone()?;
        work(self).inspect_err(|error| self.failure = Err(error.clone()))
    }

    fn flush(&mut self) -> Result<()> {
        let Some(mut rows) = self.rows.take() else { return Ok(()) };
        rows.finish().try_for_each(|state| self.add_states([state?]))
    }

    fn add_states(&mut self, states: impl IntoIterator<Item = RecordBatch>) -> Result<()> {
        let feed = |state| self.parts.feed(&self.parts.merge, &mut self.states, state);
        states.into_iter().try_for_each(feed)
    }
}

impl Parts {
    /// Pushes to a run of `half`, which gives no result before its end.
    fn feed(&self, half: &Compiled, run: &mut Option<Pusher>, batch: RecordBatch) -> Result<()> {
        let run = match run {
            Some(run) => run,
            None => run.insert(half.pusher(&self.table, self.inputs.clone())?),
        };
        // A run ends early only if no row can reach its aggregate.
        run.push(batch)?.try_for_each(|early| early.map(drop))
    }

    fn result(&self, state: Vec<RecordBatch>) -> Result<Vec<RecordBatch>> {
        self.finish.run(self.inputs.clone().table(&self.table, MemoryTable::new(state)), 1)
    }
}
