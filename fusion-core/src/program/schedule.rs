//! Turns a pipeline's graph and actions into steps.
//!
//! Nodes join the current loop as actions need them. When the loop is cut, it stores the nodes
//! that something later still uses. The others never leave its registers.

use super::graph::{Graph, Id, Kind};
use super::{Origin, Pipeline, Probe, Residual, Sink, Slot, SlotInfo, Step};
use crate::functions::Body;
use crate::layout::Accumulator;
use crate::lower::{LoopInput, LoopSpec, Term};
use foldhash::HashMap;

/// The most terms in a loop, which keeps compile time linear in the size of the query.
const LOOP_TERMS: usize = 256;

/// What a pipeline does with its nodes, in order.
pub(super) enum Action {
    Filter(Id),
    /// Holds nodes where the step will have slots. With it come a residual's columns and pipeline.
    Probe(Probe, Option<(Vec<Id>, Box<Pipeline>)>),
    Sift {
        table: usize,
        may_rest: bool,
        keys: Vec<Id>,
    },
    Expand {
        projections: Vec<Vec<Id>>,
        outputs: Vec<Id>,
    },
    Unnest {
        arrays: Vec<Id>,
        outer: bool,
        outputs: Vec<Id>,
    },
    Group {
        keys: Vec<Id>,
        output: Id,
    },
    Accumulate {
        index: usize,
        accumulator: Accumulator,
        values: Vec<Id>,
        group: Option<Id>,
        stride: u32,
    },
}

impl Action {
    /// Whether its step [gives rows](Step::gives_rows).
    pub fn gives_rows(&self) -> bool {
        !matches!(self, Action::Sift { .. } | Action::Group { .. } | Action::Accumulate { .. })
    }

    fn operands(&self) -> Vec<Id> {
        match self {
            Action::Filter(test) => vec![*test],
            Action::Group { keys, .. } | Action::Sift { keys, .. } => keys.clone(),
            Action::Probe(probe, residual) => {
                probe.keys.iter().chain(residual.iter().flat_map(|(ids, _)| ids)).copied().collect()
            }
            Action::Expand { projections, .. } => projections.concat(),
            Action::Unnest { arrays, .. } => arrays.clone(),
            Action::Accumulate { values, group, .. } => {
                group.iter().chain(values).copied().collect()
            }
        }
    }
}

/// A list of steps, and the loop that will come next in it.
#[derive(Default)]
struct Track {
    steps: Vec<Step>,
    spec: LoopSpec,
    inputs: Vec<Slot>,
    terms: HashMap<Id, usize>,
    computed: Vec<Id>,
}

/// The track of constant nodes, and that of all others.
const SETUP: usize = 0;
const BATCH: usize = 1;

pub(super) struct Scheduler<'a> {
    graph: &'a Graph,
    loops: &'a mut Vec<LoopSpec>,
    tracks: [Track; 2],
    slots: Vec<SlotInfo>,
    slot_of: Vec<Option<Slot>>,
    /// For each node, how many of its users have not been given its value yet.
    waiting: Vec<usize>,
    scheduled: Vec<bool>,
    filtered: bool,
}

impl<'a> Scheduler<'a> {
    pub fn new(
        graph: &'a Graph,
        sourced: usize,
        actions: &[Action],
        kept: &[Id],
        loops: &'a mut Vec<LoopSpec>,
    ) -> Self {
        let count = graph.nodes.len();
        let mut waiting = vec![0; count];
        actions
            .iter()
            .flat_map(Action::operands)
            .chain(kept.iter().copied())
            .for_each(|id| waiting[id] += 1);
        for (id, node) in graph.nodes.iter().enumerate().rev() {
            if waiting[id] > 0 {
                node.operands().for_each(|operand| waiting[operand] += 1);
            }
        }
        let (slot_of, scheduled) = (vec![None; count], vec![false; count]);
        let tracks = Default::default();
        let mut scheduler = Scheduler {
            graph,
            loops,
            tracks,
            slots: Vec::new(),
            slot_of,
            waiting,
            scheduled,
            filtered: false,
        };
        (0..sourced).for_each(|id| _ = scheduler.new_slot(id));
        scheduler
    }

    pub fn finish(mut self) -> (Vec<SlotInfo>, Vec<Step>, Vec<Step>) {
        self.cut(SETUP);
        self.cut(BATCH);
        let [setup, batch] = self.tracks;
        (self.slots, setup.steps, batch.steps)
    }

    pub fn perform(&mut self, action: &Action) {
        let step = match *action {
            Action::Filter(test) => Step::Filter(self.materialize(&[test])[0]),
            Action::Sift { table, ref keys, may_rest } => {
                Step::Sift { table, keys: self.materialize(keys), may_rest }
            }
            Action::Probe(ref probe, ref residual) => {
                let mut keys = self.materialize(&action.operands());
                let probing = keys.split_off(probe.keys.len());
                let residual = residual
                    .as_ref()
                    .map(|(_, pipeline)| Residual { probing, pipeline: pipeline.clone() });
                Step::Probe(Probe {
                    keys,
                    residual,
                    outputs: self.new_slots(&probe.outputs),
                    ..*probe
                })
            }
            Action::Expand { ref projections, ref outputs } => {
                let mut slots = self.materialize(&action.operands()).into_iter();
                let projections = projections
                    .iter()
                    .map(|ids| slots.by_ref().take(ids.len()).collect())
                    .collect();
                Step::Expand { projections, outputs: self.new_slots(outputs) }
            }
            Action::Unnest { ref arrays, outer, ref outputs } => {
                let arrays = self.materialize(arrays);
                Step::Unnest { arrays, outer, outputs: self.new_slots(outputs) }
            }
            Action::Group { ref keys, output } => {
                Step::Group { keys: self.materialize(keys), output: self.new_slot(output) }
            }
            Action::Accumulate { index, accumulator, ref values, group, .. }
                if accumulator.is_folded() =>
            {
                Step::Fold {
                    accumulator: index,
                    values: self.materialize(values),
                    group: group.map(|group| self.slot(group)),
                }
            }
            Action::Accumulate { accumulator, ref values, group, stride, .. } => {
                self.compute(values);
                let values = values.iter().map(|&value| self.term(BATCH, value)).collect();
                let group = group.map(|group| self.term(BATCH, group));
                self.push_term(BATCH, Term::Accumulate { accumulator, values, group, stride });
                return self.cut_if_full(BATCH);
            }
        };
        self.filtered |= matches!(step, Step::Filter(_) | Step::Sift { .. } | Step::Probe(_));
        self.tracks[BATCH].steps.push(step);
    }

    /// Runs the kernels that `actions` need. A kernel may leave rows for a later batch, by when
    /// the groups that were found for them may be gone, so none may come after a grouping.
    pub fn run_kernels(&mut self, actions: &[Action]) {
        let mut unvisited: Vec<Id> = actions.iter().flat_map(Action::operands).collect();
        let (mut seen, mut kernels) = (self.scheduled.clone(), Vec::new());
        while let Some(id) = unvisited.pop() {
            match &self.graph.nodes[id].kind {
                _ if std::mem::replace(&mut seen[id], true) => {}
                Kind::Call { call, .. } if matches!(call.body(), Body::Kernel { .. }) => {
                    kernels.push(id)
                }
                _ => unvisited.extend(self.graph.nodes[id].operands()),
            }
        }
        self.compute(&kernels);
    }

    /// The slot of a constant node that no action counts among its operands.
    pub fn constant(&mut self, id: Id) -> Slot {
        self.waiting[id] += 1;
        self.compute(&[id]);
        self.slot(id)
    }

    /// Computes nodes into slots, and ends the current loop.
    pub fn materialize(&mut self, ids: &[Id]) -> Vec<Slot> {
        self.compute(ids);
        self.cut(BATCH);
        ids.iter().map(|&id| self.slot(id)).collect()
    }

    fn track_of(&self, id: Id) -> usize {
        if self.graph.info(id).constant { SETUP } else { BATCH }
    }

    /// Schedules every call that the nodes need, in the order in which they were written.
    fn compute(&mut self, ids: &[Id]) {
        let graph = self.graph;
        let (mut unvisited, mut due) = (ids.to_vec(), Vec::new());
        while let Some(id) = unvisited.pop() {
            if !std::mem::replace(&mut self.scheduled[id], true) {
                due.push(id);
                unvisited.extend(graph.nodes[id].operands());
            }
        }
        due.sort_unstable();
        for id in due {
            self.keep_order_of_failures(id);
            if let Kind::Transform { body, args, guard } = &graph.nodes[id].kind {
                let args = args.iter().map(|&arg| self.slot(arg)).collect();
                let (guard, body) = (guard.map(|guard| self.slot(guard)), self.body(*body));
                let step = Step::Transform { args, guard, body, output: self.new_slot(id) };
                self.tracks[BATCH].steps.push(step);
            }
            let (Kind::Call { call, args, guard }, track) =
                (&graph.nodes[id].kind, self.track_of(id))
            else {
                continue;
            };
            if let Body::Kernel { .. } = call.body() {
                let (args, guard) = (
                    args.iter().map(|&arg| self.slot(arg)).collect(),
                    guard.map(|guard| self.slot(guard)),
                );
                let step =
                    Step::Kernel { call: call.clone(), args, guard, output: self.new_slot(id) };
                self.tracks[track].steps.push(step);
            } else {
                let args = args.iter().map(|&arg| self.term(track, arg)).collect();
                let guard = guard.map(|guard| self.term(track, guard));
                let term = self.push_term(track, Term::Call { call: call.clone(), args, guard });
                self.tracks[track].terms.insert(id, term);
                self.tracks[track].computed.push(id);
                self.cut_if_full(track);
            }
        }
    }

    /// A step of its own would run before the current loop. If both can fail on one row, the
    /// loop's error must be the one raised.
    fn keep_order_of_failures(&mut self, id: Id) {
        let is_failing_step = match &self.graph.nodes[id].kind {
            Kind::Call { call, .. } => {
                matches!(call.body(), Body::Kernel { .. }) && call.can_fail()
            }
            other => matches!(other, Kind::Transform { .. }),
        };
        let can_fail = |term: &Term| matches!(term, Term::Call { call, .. } if call.can_fail());
        if is_failing_step && self.tracks[BATCH].spec.terms.iter().any(can_fail) {
            self.cut(BATCH);
        }
    }

    fn body(&mut self, index: usize) -> Box<Pipeline> {
        let body = &self.graph.bodies[index];
        let mut own = Scheduler::new(&body.graph, body.inputs, &[], &[body.result], self.loops);
        let sink = Sink::Stream(own.materialize(&[body.result]));
        let (slots, setup, steps) = own.finish();
        Box::new(Pipeline {
            marks: Vec::new(),
            origin: Origin::Pairs,
            slots,
            sourced: body.inputs,
            setup,
            steps,
            sink,
        })
    }

    fn new_slots(&mut self, ids: &[Id]) -> Vec<Slot> {
        ids.iter().map(|&id| self.new_slot(id)).collect()
    }

    fn new_slot(&mut self, id: Id) -> Slot {
        self.slots.push(self.graph.info(id));
        *self.slot_of[id].insert(self.slots.len() - 1)
    }

    /// The slot of a scheduled node, for one of its users.
    fn slot(&mut self, id: Id) -> Slot {
        if self.slot_of[id].is_none() {
            let step = match &self.graph.nodes[id].kind {
                Kind::Literal(value, _) => Some(Step::Literal(self.new_slot(id), value.clone())),
                Kind::Parameter(position) => Some(Step::Parameter(self.new_slot(id), *position)),
                _ => None,
            };
            match step {
                Some(step) => self.tracks[SETUP].steps.push(step),
                None => self.cut(self.track_of(id)),
            }
        }
        self.waiting[id] -= 1;
        self.slot_of[id].expect("a node with a waiting user is stored when its loop is cut")
    }

    fn push_term(&mut self, track: usize, term: Term) -> usize {
        let terms = &mut self.tracks[track].spec.terms;
        terms.push(term);
        terms.len() - 1
    }

    /// The term of a scheduled node in a track's loop, for one of its users.
    fn term(&mut self, track: usize, id: Id) -> usize {
        if let Some(&term) = self.tracks[track].terms.get(&id) {
            self.waiting[id] -= 1;
            return term;
        }
        let SlotInfo { data_type, nullable, constant } = self.graph.info(id);
        let term = match self.graph.as_literal(id) {
            Some(value) if !data_type.is_view() => Term::Literal(value.clone(), data_type),
            _ => {
                let slot = self.slot(id);
                let Track { inputs, spec, .. } = &mut self.tracks[track];
                inputs.push(slot);
                spec.inputs.push(LoopInput { data_type, nullable, constant });
                Term::Input(inputs.len() - 1)
            }
        };
        let term = self.push_term(track, term);
        self.tracks[track].terms.insert(id, term);
        term
    }

    fn cut_if_full(&mut self, track: usize) {
        if self.tracks[track].spec.terms.len() >= LOOP_TERMS {
            self.cut(track);
        }
    }

    fn cut(&mut self, track: usize) {
        let Track { mut steps, mut spec, inputs, terms, computed } =
            std::mem::take(&mut self.tracks[track]);
        if !spec.terms.is_empty() {
            let stored: Vec<Id> = computed.into_iter().filter(|&id| self.waiting[id] > 0).collect();
            spec.outputs = stored.iter().map(|&id| self.graph.info(id).data_type).collect();
            spec.filtered = self.filtered && track == BATCH;
            spec.stored = stored.iter().map(|id| terms[id]).collect();
            let outputs = self.new_slots(&stored);
            steps.push(Step::Loop { index: self.loops.len(), inputs, outputs });
            self.loops.push(spec);
        }
        self.tracks[track].steps = steps;
    }
}
