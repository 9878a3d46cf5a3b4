//! Numbers by which a caller finds its operators among a run's metrics.

use super::Plan;
use std::sync::Arc;

impl Plan {
    /// Has an observed run count its rows under `label`. It changes no loop. A label is lost if a
    /// pass merges its filter with one above, reorders its join, or groups below its projection.
    /// Where rows are grouped before a rollup, the expand counts copies of groups.
    pub fn labelled(mut self, label: u32) -> Plan {
        if !self.0.labels.contains(&label) {
            Arc::make_mut(&mut self.0).labels.push(label);
        }
        self
    }

    pub(crate) fn labels(&self) -> &[u32] {
        &self.0.labels
    }

    /// The plan as what a pass has made of `original`.
    pub(crate) fn in_place_of(self, original: &Plan) -> Plan {
        original.labels().iter().copied().fold(self, Plan::labelled)
    }
}
