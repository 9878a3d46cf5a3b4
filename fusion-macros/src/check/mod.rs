//! Resolves names and types, and builds the query.

mod branch;
mod call;
mod expr;
mod join;
mod literal;
mod measure;
mod operand;
mod syntax;
mod window;

use crate::mistakes::unknown;
use crate::parse::{Body, Description, Name, Named, Source, Stage};
use expr::Scope;
use fusion_core::window::Window;
use fusion_core::{Expr, Field, Plan, Query, SortOrder};
use proc_macro2::Span;
use std::collections::HashSet;
use syn::{Error, Result};
use syntax::Invocation;

/// The query that a description means.
pub fn query(description: &Description) -> Result<Query> {
    let parameters: Vec<Field> = description.parameters.iter().map(|p| p.field.clone()).collect();
    let scope = Scope::new(&parameters, &description.functions, description.options);
    let plan = body(&description.body, &scope)?;
    Query::new(plan, parameters.clone()).at(description.name.span())
}

fn body(body: &Body, outer: &Scope) -> Result<Plan> {
    let mut plan = scan(&body.source)?;
    for (span, stage) in &body.stages {
        plan = add_stage(plan.clone(), stage, &outer.over(plan.schema()))?.at(*span)?;
    }
    Ok(plan)
}

fn scan(source: &Source) -> Result<Plan> {
    distinct(source.columns.iter().map(|(name, _)| name))?;
    let columns = source.columns.iter();
    let columns = columns.map(|(name, of)| Field::new(&name.text, of.data_type, of.nullable));
    Ok(Plan::scan(&source.table.text, columns.collect()))
}

/// The outer error has its own span. The inner one concerns the whole stage.
fn add_stage(plan: Plan, stage: &Stage, scope: &Scope) -> Result<fusion_core::Result<Plan>> {
    let columns = |columns: &[Named]| all(columns.iter().map(|column| named(column, scope)));
    Ok(match stage {
        Stage::Filter(predicate) => plan.filter(scope.condition(predicate)?),
        Stage::Let(column) => {
            let (name, value) = named(column, scope)?;
            let kept = |(position, field): (usize, &Field)| {
                (field.name.clone(), Expr::column(position, field.data_type))
            };
            let mut columns: Vec<_> = plan.schema().iter().enumerate().map(kept).collect();
            match columns.iter_mut().find(|(known, _)| *known == name) {
                Some((_, shadowed)) => *shadowed = value,
                None => columns.push((name, value)),
            }
            plan.project(columns)
        }
        Stage::Select(selected) => {
            distinct(selected.iter().map(|column| &column.name))?;
            plan.project(columns(selected)?)
        }
        Stage::Aggregate { keys, measures } => {
            distinct(keys.iter().chain(measures).map(|column| &column.name))?;
            let keys = columns(keys)?;
            plan.aggregate(keys, all(measures.iter().map(|each| measure::check(each, scope)))?)
        }
        Stage::Sort(keys) => plan.sort(all(keys.iter().map(|key| sort_key(key, scope)))?),
        Stage::Limit { offset, count } => plan.limit(*offset, *count),
        Stage::Join { kind, right, condition, mark } => {
            let right = (body(right, scope)?, right.source.table.span);
            join::check(plan, right, *kind, condition.as_ref(), mark.as_ref(), scope)?
        }
        Stage::Union(other) => Plan::union(vec![plan, body(other, scope)?]),
        Stage::Expand(projections) => {
            distinct(projections[0].iter().map(|column| &column.name))?;
            plan.expand(all(projections.iter().map(|projection| columns(projection)))?)
        }
        Stage::Window { functions, partition, order } => {
            let own = plan
                .schema()
                .iter()
                .map(|field| Name { text: field.name.clone(), span: Span::call_site() });
            distinct(
                own.collect::<Vec<_>>().iter().chain(functions.iter().map(|each| &each.name)),
            )?;
            let partition = all(partition.iter().map(|key| scope.value(key)))?;
            let order = all(order.iter().map(|key| sort_key(key, scope)))?;
            let functions = all(functions.iter().map(|each| window::check(each, &order, scope)))?;
            plan.window(Window { partition, order, functions })
        }
    })
}

fn named(column: &Named, scope: &Scope) -> Result<(String, Expr)> {
    let value = match &column.value {
        Some(value) => scope.value(value)?,
        None => scope.column(&column.name)?,
    };
    Ok((column.name.text.clone(), value))
}

fn sort_key(key: &syn::Expr, scope: &Scope) -> Result<(Expr, SortOrder)> {
    if let Some(call) = Invocation::of(key)
        && let [inner] = call.args[..]
    {
        let placing_nulls = |nulls_first| {
            sort_key(inner, scope).map(|(key, order)| (key, SortOrder { nulls_first, ..order }))
        };
        match call.name.text.as_str() {
            "asc" => return Ok((scope.value(inner)?, SortOrder::ASCENDING)),
            "desc" => return Ok((scope.value(inner)?, SortOrder::DESCENDING)),
            "nulls_first" => return placing_nulls(true),
            "nulls_last" => return placing_nulls(false),
            _ => {}
        }
    }
    Ok((scope.value(key)?, SortOrder::ASCENDING))
}

fn distinct<'a>(names: impl Iterator<Item = &'a Name>) -> Result<()> {
    let mut seen = HashSet::new();
    let is_new = names.map(|Name { text, span }| match seen.insert(text) {
        true => Ok(()),
        false => Err(Error::new(*span, format!("two columns are named `{text}`: rename one"))),
    });
    all(is_new).map(drop)
}

/// Every result, or every error.
fn all<T>(results: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut values, mut errors) = (Vec::new(), None::<Error>);
    for result in results {
        match (result, &mut errors) {
            (Ok(value), _) => values.push(value),
            (Err(error), Some(earlier)) => earlier.combine(error),
            (Err(error), None) => errors = Some(error),
        }
    }
    errors.map_or(Ok(values), Err)
}

/// Places an error of the engine in the user's source.
trait At<T> {
    fn at(self, span: Span) -> Result<T>;
}

impl<T> At<T> for fusion_core::Result<T> {
    fn at(self, span: Span) -> Result<T> {
        self.map_err(|error| Error::new(span, error))
    }
}
