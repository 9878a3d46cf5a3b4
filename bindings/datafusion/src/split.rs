//! Divides a logical plan between Fusion and DataFusion.

use crate::exec::Part;
use crate::{Planner, substrait};
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::datasource::provider_as_source;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{LogicalPlan, TableScan, WriteOp};
use std::sync::Arc;

/// Replaces each largest subtree that Fusion supports by the scan of a [`Part`]. Also tells, in
/// words, which those are and why they are no larger.
pub fn divide(plan: LogicalPlan, others: &Planner) -> Result<(LogicalPlan, String)> {
    let mut division = Division { others, parts: Vec::new(), refusals: Vec::new() };
    // Only at the root is the order of a part's rows sure to be kept.
    let mut is_root = true;
    let divided = plan.transform_down_with_subqueries(|node| match node {
        LogicalPlan::Explain(_) | LogicalPlan::Analyze(_) => Ok(Transformed::no(node)),
        _ => division.visit(node, std::mem::take(&mut is_root)),
    })?;
    let mut notes = division.parts;
    if notes.is_empty() && division.refusals.is_empty() {
        notes.push("There is nothing for Fusion to compute.".into());
    }
    let refusals = division.refusals.iter();
    notes.extend(refusals.map(|(node, why)| format!("DataFusion runs {node}\n  because: {why}")));
    Ok((divided.data, notes.join("\n")))
}

struct Division<'a> {
    others: &'a Planner,
    parts: Vec<String>,
    /// Each reason, with the lowest node that it was given for.
    refusals: Vec<(String, String)>,
}

impl Division<'_> {
    fn visit(&mut self, node: LogicalPlan, is_root: bool) -> Result<Transformed<LogicalPlan>> {
        let is_opaque = match &node {
            // Their planners read the plans below them, or run those many times.
            LogicalPlan::Dml(statement) => !matches!(statement.op, WriteOp::Insert(_)),
            LogicalPlan::Extension(_)
            | LogicalPlan::RecursiveQuery(_)
            | LogicalPlan::MaterializedCte(_) => true,
            LogicalPlan::Subquery(_) | LogicalPlan::Copy(_) => return Ok(Transformed::no(node)),
            _ if only_reads(&node) => return Ok(Transformed::no(node)),
            _ => false,
        };
        let why = match substrait::query(&node) {
            Ok(_) if !is_root && is_sorted(&node) => "it uses the order of these rows".into(),
            Ok((query, leaves)) => {
                let name = format!("fusion_{}", self.parts.len() + 1);
                self.parts.push(format!("Fusion runs {name}:\n{}", indented(&node)));
                let (original, others) = (node.clone(), self.others.clone());
                let scan = TableScan {
                    table_name: name.as_str().into(),
                    source: provider_as_source(Arc::new(Part {
                        name,
                        query,
                        leaves,
                        original,
                        others,
                    })),
                    projection: None,
                    projected_schema: node.schema().clone(),
                    filters: Vec::new(),
                    fetch: None,
                    skip: None,
                    statistics_requests: Box::default(),
                };
                return Ok(Transformed::yes(LogicalPlan::TableScan(scan)));
            }
            Err(DataFusionError::NotImplemented(what)) => format!("not supported: {what}"),
            Err(DataFusionError::External(refusal)) => refusal.to_string(),
            Err(other) => other.strip_backtrace(),
        };
        self.refusals.retain(|(_, known)| *known != why);
        self.refusals.push((node.display().to_string(), why));
        let next = if is_opaque { TreeNodeRecursion::Jump } else { TreeNodeRecursion::Continue };
        Ok(Transformed::new(node, false, next))
    }
}

/// Whether there is nothing to compute.
fn only_reads(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::SubqueryAlias(alias) => only_reads(&alias.input),
        _ => plan.inputs().is_empty(),
    }
}

fn is_sorted(mut plan: &LogicalPlan) -> bool {
    loop {
        match (plan, &plan.inputs()[..]) {
            (LogicalPlan::Sort(_), _) => return true,
            (LogicalPlan::Aggregate(_), _) | (_, [] | [_, _, ..]) => return false,
            (_, &[input]) => plan = input,
        }
    }
}

fn indented(plan: &LogicalPlan) -> String {
    format!("  {}", plan.display_indent()).replace('\n', "\n  ")
}
