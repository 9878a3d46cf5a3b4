//! A query cut into pipelines: what the runtime runs.
//!
//! A pipeline takes a batch from its source and runs its steps over it. Steps pass columns to each
//! other in numbered slots. All the expressions between two cuts are one compiled loop, and a cut
//! comes only at a filter, a kernel, a table look-up or the code-size budget.

mod explain;
mod graph;
mod join;
mod predicate;
mod produce;
mod schedule;
mod sharing;
mod sieves;

pub use join::{Fate, Probe, Residual};

use crate::functions::Call;
use crate::layout::{GroupLayout, KeyLayout};
use crate::lower::LoopSpec;
use crate::window::WindowLayout;
use crate::{Condition, DataType, Field, Query, Result, Scalar, SortOrder};
use serde::{Deserialize, Serialize};

/// The place of a column while a pipeline works on a batch. The source's columns come first.
pub type Slot = usize;

/// Everything about a query but its machine code.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Program {
    /// The columns of the result.
    pub schema: Vec<Field>,
    /// The values that a run must be given.
    pub parameters: Vec<Field>,
    /// Each comes after those that it reads. The last gives the result.
    pub pipelines: Vec<Pipeline>,
    /// The loops that steps refer to.
    pub loops: Vec<LoopSpec>,
    /// Empty once the program is made.
    #[serde(skip)]
    aggregates: sharing::Aggregates,
}

impl Program {
    /// Optimises a query and cuts it into pipelines.
    pub fn new(query: &Query) -> Result<Program> {
        let (schema, parameters) = (query.plan().schema().to_vec(), query.parameters().to_vec());
        let (pipelines, loops, aggregates) = Default::default();
        let mut program = Program { schema, parameters, pipelines, loops, aggregates };
        program.stream(&crate::passes::optimize(query.plan())?, &[])?;
        Ok(Program { aggregates: Default::default(), ..program })
    }
}

/// A source, fused steps and a sink.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pipeline {
    /// Where its batches come from.
    pub origin: Origin,
    /// What each slot holds.
    pub slots: Vec<SlotInfo>,
    /// How many of them are the source's.
    pub sourced: usize,
    /// Run once, on one row, to fill the constant slots.
    pub setup: Vec<Step>,
    /// Run on each batch.
    pub steps: Vec<Step>,
    /// Where its rows go.
    pub sink: Sink,
    /// Where the rows of labelled operators pass. They are no part of a program's image.
    #[serde(skip)]
    pub marks: Vec<Mark>,
}

/// The place in a pipeline at which an operator has given its rows.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    /// What [`Plan::labelled`](crate::Plan::labelled) was given.
    pub label: u32,
    /// How many steps that [give rows](Step::gives_rows) come before it.
    pub after: usize,
}

impl Pipeline {
    /// The slots that carry a batch from the steps before `step` to that and the later ones.
    pub fn live_slots(&self, step: usize) -> Vec<Slot> {
        let mut live = vec![false; self.slots.len()];
        self.sink.inputs().into_iter().for_each(|slot| live[slot] = true);
        for (inputs, outputs) in self.steps[step..].iter().rev().map(Step::slots) {
            outputs.into_iter().for_each(|slot| live[slot] = false);
            inputs.into_iter().for_each(|slot| live[slot] = true);
        }
        (0..live.len()).filter(|&slot| live[slot] && !self.slots[slot].constant).collect()
    }
}

/// What a slot holds.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct SlotInfo {
    /// The type.
    pub data_type: DataType,
    /// Whether it may hold a NULL.
    pub nullable: bool,
    /// Whether it is one value for the whole run.
    pub constant: bool,
}

/// Where a pipeline's batches come from. A number names another pipeline.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Origin {
    /// A table that the caller gives.
    Table {
        /// Its name.
        name: String,
        /// The columns to read.
        columns: Vec<Field>,
        /// What rows must meet to matter, with values in constant slots.
        condition: Condition<Slot>,
    },
    /// One row with no columns.
    OneRow,
    /// The keys and then the accumulators of a [`Sink::Aggregate`]. Several pipelines may read them.
    Groups(usize),
    /// The same while the pipeline runs, whenever its table is full or is not saving rows.
    EarlyGroups(usize),
    /// The rows of several [`Sink::Stream`]s.
    Union(Vec<usize>),
    /// The pairs of rows that a [`Residual`] is given, or the elements of a [`Step::Transform`].
    Pairs,
    /// The rows of a [`Sink::Stream`] that ends in a probe, and then those of the probed table.
    Leftovers {
        /// The pipeline that probes.
        input: usize,
        /// The pipeline that built the table.
        table: usize,
        /// Which of the table's rows follow.
        fate: Fate,
        /// The NULL columns that come before theirs.
        padding: Vec<DataType>,
    },
    /// The rows of a [`Sink::Sort`].
    Sorted(usize),
    /// The rows of a [`Sink::Stream`], with a window's columns after its own.
    Window {
        /// The pipeline.
        input: usize,
        /// What to add.
        layout: WindowLayout,
    },
    /// Some of the rows of a [`Sink::Stream`].
    Limit {
        /// The pipeline.
        input: usize,
        /// How many rows to skip.
        offset: u64,
        /// How many to keep.
        count: u64,
    },
}

impl Origin {
    /// The pipelines that run only as this one asks for their rows.
    pub fn streams(&self) -> &[usize] {
        match self {
            Origin::EarlyGroups(input)
            | Origin::Leftovers { input, .. }
            | Origin::Window { input, .. }
            | Origin::Limit { input, .. } => std::slice::from_ref(input),
            Origin::Union(inputs) => inputs,
            Origin::Table { .. }
            | Origin::OneRow
            | Origin::Groups(_)
            | Origin::Pairs
            | Origin::Sorted(_) => &[],
        }
    }
}

/// One step of a pipeline.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Step {
    /// Fills a constant slot with a literal.
    Literal(Slot, Scalar),
    /// Fills a constant slot with the parameter at a position.
    Parameter(Slot, usize),
    /// Runs a compiled loop.
    Loop {
        /// Its position in [`Program::loops`].
        index: usize,
        /// Its inputs.
        inputs: Vec<Slot>,
        /// Its outputs.
        outputs: Vec<Slot>,
    },
    /// Runs a function over the batch.
    Kernel {
        /// The function.
        call: Call,
        /// Its arguments.
        args: Vec<Slot>,
        /// A boolean that is false for the rows on which it must not fail.
        guard: Option<Slot>,
        /// Its result.
        output: Slot,
    },
    /// Runs a pipeline over the elements of each row's array.
    Transform {
        /// The array, and the values that each of its elements is given.
        args: Vec<Slot>,
        /// A boolean that is false for the rows on which it must not fail.
        guard: Option<Slot>,
        /// Takes an element, its position and those values, and gives the new element.
        body: Box<Pipeline>,
        /// The new array.
        output: Slot,
    },
    /// Runs the later steps for each position in a row's arrays.
    Unnest {
        /// The arrays.
        arrays: Vec<Slot>,
        /// Whether a row without elements goes on once, with NULLs.
        outer: bool,
        /// The position, and then each array's element.
        outputs: Vec<Slot>,
    },
    /// Drops the rows for which a boolean is not TRUE.
    Filter(Slot),
    /// Joins with a table.
    Probe(Probe),
    /// Drops rows that a later probe would.
    Sift {
        /// Whether it may pass all rows while it drops few.
        may_rest: bool,
        /// The pipeline that built the table.
        table: usize,
        /// The key's columns.
        keys: Vec<Slot>,
    },
    /// Runs the later steps once for each of these projections.
    Expand {
        /// The columns of each.
        projections: Vec<Vec<Slot>>,
        /// Where they go.
        outputs: Vec<Slot>,
    },
    /// Finds or makes each row's group in the sink's table.
    Group {
        /// The key's columns.
        keys: Vec<Slot>,
        /// The number of the group's record, as `i32`.
        output: Slot,
    },
    /// Updates a [`Fold`](crate::Fold).
    Fold {
        /// Its position in the sink's layout.
        accumulator: usize,
        /// What it takes in.
        values: Vec<Slot>,
        /// The groups, if there are any.
        group: Option<Slot>,
    },
}

impl Step {
    /// Whether it is the part of an operator that drops or adds rows.
    pub fn gives_rows(&self) -> bool {
        matches!(self, Step::Filter(_) | Step::Probe(_) | Step::Unnest { .. } | Step::Expand { .. })
    }

    /// The slots that it reads, and those that it fills.
    fn slots(&self) -> (Vec<Slot>, Vec<Slot>) {
        match self {
            Step::Literal(slot, _) | Step::Parameter(slot, _) => (vec![], vec![*slot]),
            Step::Loop { inputs, outputs, .. } => (inputs.clone(), outputs.clone()),
            Step::Unnest { arrays, outputs, .. } => (arrays.clone(), outputs.clone()),
            Step::Kernel { args, guard, output, .. }
            | Step::Transform { args, guard, output, .. } => {
                ([args, guard.as_slice()].concat(), vec![*output])
            }
            Step::Filter(test) => (vec![*test], vec![]),
            Step::Probe(Probe { keys, residual, outputs, .. }) => {
                let tested = residual.iter().flat_map(|residual| &residual.probing);
                (keys.iter().chain(tested).copied().collect(), outputs.clone())
            }
            Step::Sift { keys, .. } => (keys.clone(), vec![]),
            Step::Expand { projections, outputs } => (projections.concat(), outputs.clone()),
            Step::Group { keys, output } => (keys.clone(), vec![*output]),
            Step::Fold { values, group, .. } => ([values, group.as_slice()].concat(), vec![]),
        }
    }
}

/// Where a pipeline's rows go.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Sink {
    /// On to the caller or another pipeline's source, a batch at a time.
    Stream(Vec<Slot>),
    /// Into a table of groups, which the steps update.
    Aggregate {
        /// The table's records.
        layout: GroupLayout,
        /// Reads the tables of several workers into one. A merge has none of its own, nor has
        /// the input of an [`Origin::EarlyGroups`].
        merge: Option<Box<Pipeline>>,
    },
    /// Into the table of a join.
    Build {
        /// The key's columns.
        keys: Vec<Slot>,
        /// How the key is packed. Where it has no byte for NULL, a NULL matches nothing.
        key: KeyLayout,
        /// The columns to keep.
        columns: Vec<Slot>,
        /// Whether the table needs a row of NULLs, for probing rows without a match.
        pads: bool,
        /// Whether probes ask which rows have a key, and not only whether any has.
        lists: bool,
        /// Whether the table may spill.
        may_spill: bool,
    },
    /// Into a sort.
    Sort {
        /// What to sort by.
        keys: Vec<(Slot, SortOrder)>,
        /// The columns to keep.
        columns: Vec<Slot>,
        /// How many of the first rows are wanted.
        limit: Option<u64>,
    },
}

impl Sink {
    /// The slots that it takes: any keys, and then the other columns.
    pub fn inputs(&self) -> Vec<Slot> {
        match self {
            Sink::Stream(columns) => columns.clone(),
            Sink::Aggregate { .. } => Vec::new(),
            Sink::Build { keys, columns, .. } => [&keys[..], columns].concat(),
            Sink::Sort { keys, columns, .. } => {
                keys.iter().map(|key| key.0).chain(columns.iter().copied()).collect()
            }
        }
    }
}
