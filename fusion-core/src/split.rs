//! Cuts a query at an aggregate, so that its state can leave a run and come back.

use crate::{Expr, Field, JoinKind, Measure, Operator, Plan, Query, Result, invalid, unsupported};
use std::collections::HashSet;

/// A query in three parts, which meet in rows of state: the keys and buffers of its aggregate.
/// Each takes the query's parameters, and reads its rows or states under the same table name.
#[derive(Debug, Clone)]
pub struct Split {
    /// Turns rows into state.
    pub partial: Query,
    /// Turns any number of states into one.
    pub merge: Query,
    /// Turns any number of states into the query's result.
    pub finish: Query,
}

impl Query {
    /// Splits it at the first aggregate that the rows of `table` reach. On their way there they
    /// may only meet operators that treat each row alone.
    pub fn split_at_aggregate(&self, table: &str) -> Result<Split> {
        let mut paths = Vec::new();
        find_scans(self.plan(), table, &mut Vec::new(), &mut paths);
        let path = match &paths[..] {
            [only] => only,
            [] => return Err(invalid!("the query reads no table {table:?}")),
            _ => return Err(unsupported!("the state of a query that reads {table:?} twice")),
        };
        for (depth, &(plan, input)) in path.iter().enumerate().rev() {
            if let Operator::Aggregate { keys, measures, .. } = plan.operator() {
                return self.split(table, plan, keys, measures, &path[..depth]);
            }
            if !treats_rows_alone(plan.operator(), input) {
                let text = plan.to_string();
                let operator = text.lines().next().unwrap_or_default();
                return Err(unsupported!("the state of an aggregate above \"{operator}\""));
            }
        }
        Err(invalid!("the query does not aggregate the rows of {table:?}"))
    }

    fn split(
        &self,
        table: &str,
        aggregate: &Plan,
        keys: &[Expr],
        measures: &[Measure],
        above: &[(&Plan, usize)],
    ) -> Result<Split> {
        let named = |keys: &[Expr]| -> Vec<_> {
            keys.iter().zip(aggregate.schema()).map(|(key, own)| key.named(&own.name)).collect()
        };
        let partials =
            |measures: &[Measure]| measures.iter().cloned().map(Measure::partial).collect();
        let partial = aggregate.inputs()[0].clone().aggregate(named(keys), partials(measures))?;
        let partial = with_distinct_names(partial)?;

        let state = Plan::scan(table, partial.schema().to_vec());
        let mut columns = (0..).map(|position| state.column(position));
        let keys = named(&columns.by_ref().take(keys.len()).collect::<Result<Vec<_>>>()?);
        let measures = measures.iter().map(|own| own.merging(&mut columns));
        let measures = measures.collect::<Result<Vec<_>>>()?;
        let merge =
            with_distinct_names(state.clone().aggregate(keys.clone(), partials(&measures))?)?;

        let mut finish = state.aggregate(keys, measures)?;
        for &(plan, input) in above.iter().rev() {
            let mut inputs = plan.inputs().to_vec();
            inputs[input] = finish;
            finish = plan.with_inputs(inputs)?;
        }
        let inner_names = self.plan().schema().iter().map(|field| field.inner_names.clone());
        let finish = finish.with_inner_names(inner_names.collect())?;
        let query = |plan| Query::new(plan, self.parameters().to_vec());
        Ok(Split { partial: query(partial)?, merge: query(merge)?, finish: query(finish)? })
    }
}

/// The operators from the top down to a scan, each with the input that leads there.
type Path<'a> = Vec<(&'a Plan, usize)>;

fn find_scans<'a>(plan: &'a Plan, table: &str, above: &mut Path<'a>, found: &mut Vec<Path<'a>>) {
    if matches!(plan.operator(), Operator::Scan(name) if name.to_lowercase() == table.to_lowercase())
    {
        found.push(above.clone());
    }
    for (position, input) in plan.inputs().iter().enumerate() {
        above.push((plan, position));
        find_scans(input, table, above, found);
        above.pop();
    }
}

/// Whether what the operator gives for some rows of one input is what it gives for each of them.
fn treats_rows_alone(operator: &Operator, input: usize) -> bool {
    match operator {
        Operator::Filter(_) | Operator::Project(_) => true,
        Operator::Expand(_) | Operator::Unnest { .. } => true,
        Operator::Join { join, .. } => match join.kind {
            JoinKind::Inner => true,
            JoinKind::Right => input == 1,
            JoinKind::Full => false,
            _ => input == 0,
        },
        _ => false,
    }
}

/// States are read by name, so a column without one of its own gets its position added.
fn with_distinct_names(plan: Plan) -> Result<Plan> {
    let mut taken = HashSet::new();
    let column = |(position, field): (usize, &Field)| {
        let mut name = field.name.clone();
        while name.is_empty() || !taken.insert(name.clone()) {
            name = format!("{name}_{position}");
        }
        (name, Expr::column(position, field.data_type))
    };
    let columns = plan.schema().iter().enumerate().map(column).collect();
    plan.project(columns)
}
