//! Finds an aggregate that an earlier pipeline computes, as where a query reads a CTE twice.

use super::produce::Grouped;
use crate::Plan;
use crate::plan::Identities;

/// How many of the latest aggregates a new one is compared with.
const MOST_REMEMBERED: usize = 64;

#[derive(Debug, Clone)]
struct Known {
    plan: Plan,
    /// What [`Identities::of`] gives, once it has been asked.
    identity: Option<Option<usize>>,
    grouped: Grouped,
}

/// The aggregates that have all their groups.
#[derive(Debug, Clone, Default)]
pub(super) struct Aggregates {
    known: Vec<Known>,
    identities: Identities,
}

impl Aggregates {
    pub fn remember(&mut self, plan: &Plan, grouped: &Grouped) {
        self.known.push(Known { plan: plan.clone(), identity: None, grouped: grouped.clone() });
    }

    pub fn find(&mut self, plan: &Plan) -> Option<&Grouped> {
        let (identities, mut wanted) = (&mut self.identities, None);
        let latest = self.known.iter_mut().rev().take(MOST_REMEMBERED);
        let mut alike = latest.filter(|own| own.plan.operator_count() == plan.operator_count());
        alike.find_map(|own| {
            let wanted = (*wanted.get_or_insert_with(|| identities.of(plan)))?;
            let identity = *own.identity.get_or_insert_with(|| identities.of(&own.plan));
            (identity == Some(wanted)).then_some(&own.grouped)
        })
    }
}
