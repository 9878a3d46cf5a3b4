//! Joins the partitions of a spilled table with those of its probing rows, a pair at a time.
//!
//! A pair whose table does not fit is divided again. If that has stopped helping, as when one key
//! has most rows, its table is built a part at a time and all its probing rows meet each part.

use super::{Builder, Joined, Prober, Recipe};
use crate::hosting::{Crew, lock};
use crate::spill::{SpillReader, Spilled, Spiller};
use crate::{Batch, Pool, Reservation};
use fusion_core::Result;
use fusion_core::program::Slot;
use std::sync::{Arc, Mutex, MutexGuard};

struct Pair {
    /// The table's rows, and the probing rows. Both start with their keys.
    sides: [Spilled; 2],
    /// How often they have been divided, if doing so again may help.
    level: Option<u32>,
}

struct Shared {
    recipe: Recipe,
    /// Where the columns of the probing rows belong.
    slots: Vec<Slot>,
    queue: Mutex<Vec<Pair>>,
}

enum State {
    Idle,
    /// With whether an earlier part of this table has been probed.
    Loading(Pair, SpillReader, bool),
    /// With the rest of the table's rows, and the probing rows.
    Probing(Pair, SpillReader, SpillReader),
    /// With the table's partitions, once it is the probing rows' turn.
    Dividing(Pair, SpillReader, Box<Spiller>, Option<Vec<Spilled>>),
}

/// What a step has done.
pub(crate) enum Turn {
    /// These rows are for the prober's table.
    Rows(Batch),
    /// This table will be probed no more.
    Finished(Arc<Joined>),
    Working,
    Done,
}

/// One worker's share of the pairs.
pub(crate) struct Rounds {
    shared: Arc<Shared>,
    state: State,
    builder: Builder,
    /// Counts which probing rows have matched an earlier part.
    held: Reservation,
}

fn pairs(table: Vec<Spilled>, probing: Vec<Spilled>, level: u32) -> impl Iterator<Item = Pair> {
    let all: usize = table.iter().map(|partition| partition.rows).sum();
    table.into_iter().zip(probing).map(move |(table, probing)| {
        let has_shrunk = table.rows <= all / 4 * 3;
        Pair { sides: [table, probing], level: has_shrunk.then_some(level) }
    })
}

impl Rounds {
    pub fn start(
        recipe: Recipe,
        [table, probing]: [Vec<Spilled>; 2],
        slots: Vec<Slot>,
        workers: usize,
        pool: &Pool,
    ) -> Vec<Rounds> {
        let queue = Mutex::new(pairs(table, probing, 1).collect());
        let shared = Arc::new(Shared { recipe, slots, queue });
        let worker = |_| Rounds {
            shared: shared.clone(),
            state: State::Idle,
            builder: Builder::new(shared.recipe.clone(), false, pool),
            held: pool.reservation(),
        };
        (0..workers).map(worker).collect()
    }

    pub fn slots(&self) -> &[Slot] {
        &self.shared.slots
    }

    fn queue(&self) -> MutexGuard<'_, Vec<Pair>> {
        lock(&self.shared.queue)
    }

    pub fn step(&mut self, prober: &mut Prober) -> Result<Turn> {
        let mut turn = Turn::Working;
        self.state = match std::mem::replace(&mut self.state, State::Idle) {
            State::Idle => match self.queue().pop() {
                None => return Ok(Turn::Done),
                Some(pair) if prober.gives_nothing(pair.sides[0].rows, pair.sides[1].rows) => {
                    State::Idle
                }
                Some(pair) => {
                    let rows = pair.sides[0].reader();
                    State::Loading(pair, rows, false)
                }
            },
            State::Loading(pair, rows, is_later) => self.load(pair, rows, is_later, prober)?,
            State::Probing(pair, rest, mut probing) => match probing.next_batch()? {
                Some(batch) => {
                    turn = Turn::Rows(batch);
                    State::Probing(pair, rest, probing)
                }
                None => {
                    let empty = Joined::new(Arc::new(self.builder.build(&Crew::default())?), None);
                    turn = Turn::Finished(prober.replace_table(empty));
                    if rest.has_more() { State::Loading(pair, rest, true) } else { State::Idle }
                }
            },
            State::Dividing(pair, mut rows, mut spiller, table) => {
                match (rows.next_batch()?, table) {
                    (Some(batch), table) => {
                        spiller.push(&batch)?;
                        State::Dividing(pair, rows, spiller, table)
                    }
                    (None, None) => self.divide(pair, Some(spiller.finish()?))?,
                    (None, Some(table)) => {
                        let level = pair.level.unwrap_or_default() + 1;
                        self.queue().extend(pairs(table, spiller.finish()?, level));
                        State::Idle
                    }
                }
            }
        };
        Ok(turn)
    }

    fn load(
        &mut self,
        pair: Pair,
        mut rows: SpillReader,
        is_later: bool,
        prober: &mut Prober,
    ) -> Result<State> {
        let (pool, is_last) = (self.held.pool().clone(), !rows.has_more());
        if !is_last && !self.builder.held.must_spill() {
            rows.next_batch()?.iter().try_for_each(|batch| self.builder.push(0, batch))?;
            return Ok(State::Loading(pair, rows, is_later));
        }
        if !is_last && !is_later && pair.level.is_some() {
            self.builder = Builder::new(self.shared.recipe.clone(), false, &pool);
            return self.divide(pair, None);
        }
        let probing = &pair.sides[1];
        prober.replace_table(Joined::new(
            Arc::new(self.builder.build(&Crew::default())?),
            Some(&pool),
        ));
        self.held.set(prober.start_part(!is_later, is_last, probing.rows));
        let probing = probing.reader();
        Ok(State::Probing(pair, rows, probing))
    }

    /// Starts dividing the table's rows or, given their partitions, the probing rows.
    fn divide(&self, pair: Pair, table: Option<Vec<Spilled>>) -> Result<State> {
        let (side, level) =
            (&pair.sides[usize::from(table.is_some())], pair.level.unwrap_or_default());
        let spiller =
            Spiller::new(self.held.pool(), side.types(), &self.shared.recipe.layout, level)?;
        let rows = side.reader();
        Ok(State::Dividing(pair, rows, Box::new(spiller), table))
    }
}
