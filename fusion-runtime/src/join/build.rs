//! Collects the rows of a join's table.

use super::JoinTable;
use crate::hosting::Crew;
use crate::spill::{Spilled, Spiller};
use crate::{Batch, Pool, Reservation};
use fusion_core::layout::KeyLayout;
use fusion_core::program::{Pipeline, Sink};
use fusion_core::{DataType, Result};

/// What indexing takes for each row, besides its packed key and a second copy of the rows.
const BYTES_PER_ROW: usize = 44;

/// How to make a table of batches that hold its keys and then its columns.
#[derive(Clone, Default)]
pub(crate) struct Recipe {
    pub layout: KeyLayout,
    /// Of all those columns.
    pub types: Vec<DataType>,
    pub pads: bool,
    /// Whether probes ask which rows have a key.
    pub lists: bool,
}

impl Recipe {
    pub fn of(pipeline: &Pipeline) -> Recipe {
        let Sink::Build { key, pads, lists, .. } = &pipeline.sink else { return Recipe::default() };
        let types = pipeline.sink.inputs().into_iter().map(|slot| pipeline.slots[slot].data_type);
        Recipe { layout: key.clone(), types: types.collect(), pads: *pads, lists: *lists }
    }
}

/// A finished table.
pub(crate) enum Built {
    Whole(JoinTable),
    /// Its rows, divided by the hash of their keys.
    Spilled(Vec<Spilled>),
}

/// One worker's rows. Once it has spilled, all later rows go straight to disk.
pub(crate) struct Builder {
    recipe: Recipe,
    may_spill: bool,
    /// Each with its morsel.
    batches: Vec<(u64, Batch)>,
    bytes: usize,
    spiller: Option<Spiller>,
    pub held: Reservation,
}

impl Builder {
    pub fn new(recipe: Recipe, may_spill: bool, pool: &Pool) -> Builder {
        let held = pool.reservation();
        Builder { recipe, may_spill, batches: Vec::new(), bytes: 0, spiller: None, held }
    }

    pub fn push(&mut self, morsel: u64, batch: &Batch) -> Result<()> {
        if let Some(spiller) = &mut self.spiller {
            return spiller.push(batch);
        }
        let batch = batch.detach();
        self.bytes +=
            2 * batch.bytes() + batch.rows * (BYTES_PER_ROW + 8 * self.recipe.layout.words);
        self.batches.push((morsel, batch));
        self.held.set(self.bytes);
        Ok(())
    }

    pub fn spill(&mut self) -> Result<()> {
        if self.may_spill && self.spiller.is_none() {
            let Recipe { layout, types, .. } = &self.recipe;
            let mut spiller = Spiller::new(self.held.pool(), types.clone(), layout, 0)?;
            self.batches.drain(..).try_for_each(|(_, batch)| spiller.push(&batch))?;
            self.spiller = Some(spiller);
            self.held.set(0);
        }
        Ok(())
    }

    /// Makes a table of the rows so far, and starts again.
    pub fn build(&mut self, crew: &Crew) -> Result<JoinTable> {
        self.batches.sort_by_key(|(morsel, _)| *morsel);
        let batches = self.batches.drain(..).map(|(_, batch)| batch).collect();
        let table = JoinTable::build(&self.recipe, batches, self.held.pool(), crew);
        self.bytes = 0;
        self.held.set(0);
        table
    }

    /// Brings together the rows of all workers, of which there is at least one.
    pub fn finish(mut builders: Vec<Builder>, crew: &Crew) -> Result<Built> {
        if builders.iter().all(|own| own.spiller.is_none()) {
            builders[0].batches =
                builders.iter_mut().flat_map(|own| own.batches.drain(..)).collect();
            return builders[0].build(crew).map(Built::Whole);
        }
        builders.iter_mut().try_for_each(Builder::spill)?;
        let spillers = builders.iter_mut().filter_map(|own| own.spiller.as_mut());
        Ok(Built::Spilled(Spilled::zip(spillers.map(Spiller::finish).collect::<Result<Vec<_>>>()?)))
    }
}
