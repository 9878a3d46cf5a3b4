//! The plan: a tree of checked operators.

mod identity;
mod labels;
mod operator;
mod query;
mod text;

pub(crate) use identity::Identities;
pub use operator::{Operator, SortOrder};
pub use query::Query;

use crate::expr::List;
use crate::window::WindowLayout;
use crate::{DataType, Expr, Field, Join, JoinKind, Measure, Result, invalid, unsupported};
use std::sync::Arc;

/// How many operators may stand on top of each other.
pub const MAX_PLAN_DEPTH: usize = 256;

/// How many operators a plan may have. One that is read twice counts twice.
pub const MAX_OPERATORS: usize = 1 << 16;

/// How many columns an operator may give.
pub const MAX_COLUMNS: usize = 32_768;

/// An operator with its inputs. Its methods check what they add, so every plan is valid.
#[derive(Debug, Clone)]
pub struct Plan(Arc<Node>);

/// Who chooses a join's place and the side that it builds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Choice {
    Caller,
    Free,
    /// It was free, and has been planned.
    Made,
}

#[derive(Debug, Clone)]
struct Node {
    operator: Operator,
    inputs: Vec<Plan>,
    schema: Vec<Field>,
    depth: usize,
    operators: usize,
    choice: Choice,
    labels: Vec<u32>,
}

impl Plan {
    fn node(operator: Operator, inputs: Vec<Plan>, schema: Vec<Field>) -> Result<Plan> {
        let depth = 1 + inputs.iter().map(|input| input.0.depth).max().unwrap_or(0);
        if depth > MAX_PLAN_DEPTH {
            return Err(unsupported!("operators nested more than {MAX_PLAN_DEPTH} deep"));
        }
        let operators = 1 + inputs.iter().map(|input| input.0.operators).sum::<usize>();
        if operators > MAX_OPERATORS {
            return Err(unsupported!("a plan of more than {MAX_OPERATORS} operators"));
        }
        let (choice, labels) = (Choice::Caller, Vec::new());
        Ok(Plan(Arc::new(Node { operator, inputs, schema, depth, operators, choice, labels })))
    }

    fn leaf(operator: Operator, schema: Vec<Field>) -> Plan {
        let (inputs, choice, labels) = (Vec::new(), Choice::Caller, Vec::new());
        Plan(Arc::new(Node { operator, inputs, schema, depth: 0, operators: 1, choice, labels }))
    }

    /// Reads `columns` from the table that is given under the name `table` when the query runs.
    pub fn scan(table: impl Into<String>, columns: Vec<Field>) -> Plan {
        Self::leaf(Operator::Scan(table.into()), columns)
    }

    /// One row with no columns. [`Plan::expand`] makes a table of constants from it.
    pub fn one_row() -> Plan {
        Self::leaf(Operator::OneRow, Vec::new())
    }

    /// Keeps the rows for which `predicate` is TRUE.
    pub fn filter(self, predicate: Expr) -> Result<Plan> {
        predicate.check_predicate(self.schema())?;
        let schema = self.schema().to_vec();
        Self::node(Operator::Filter(predicate), vec![self], schema)
    }

    /// Replaces the columns with these.
    pub fn project(self, columns: Vec<(String, Expr)>) -> Result<Plan> {
        let (schema, columns) = self.name_columns(columns)?;
        Self::node(Operator::Project(columns), vec![self], schema)
    }

    /// Groups by `keys` and computes `measures`. Float keys have one zero and one NaN.
    pub fn aggregate(self, keys: Vec<(String, Expr)>, measures: Vec<Measure>) -> Result<Plan> {
        self.group(keys, measures, false)
    }

    /// Like [`Plan::aggregate`], below another that merges the same keys. It may give a key more
    /// than once, which bounds its memory and lets it give up where grouping saves few rows.
    pub fn pre_aggregate(self, keys: Vec<(String, Expr)>, measures: Vec<Measure>) -> Result<Plan> {
        let may_repeat = !keys.is_empty();
        self.group(keys, measures, may_repeat)
    }

    pub(crate) fn group(
        self,
        keys: Vec<(String, Expr)>,
        measures: Vec<Measure>,
        may_repeat: bool,
    ) -> Result<Plan> {
        let (mut schema, keys) = self.name_columns(keys)?;
        for measure in &measures {
            measure
                .condition()
                .map(|condition| condition.check_predicate(self.schema()))
                .transpose()?;
            measure.args().iter().try_for_each(|arg| arg.nullable(self.schema()).map(drop))?;
            schema.extend(measure.fields());
        }
        Self::node(Operator::Aggregate { keys, measures, may_repeat }, vec![self], schema)
    }

    /// Sorts by `keys`, keeping the order of ties.
    pub fn sort(self, keys: Vec<(Expr, SortOrder)>) -> Result<Plan> {
        self.top(keys, None)
    }

    pub(crate) fn top(self, keys: Vec<(Expr, SortOrder)>, limit: Option<u64>) -> Result<Plan> {
        keys.iter().try_for_each(|(key, _)| key.nullable(self.schema()).map(drop))?;
        let keys = keys.into_iter().map(|(key, order)| Ok((key.sortable()?, order)));
        let keys = keys.collect::<Result<_>>()?;
        let schema = self.schema().to_vec();
        Self::node(Operator::Sort { keys, limit }, vec![self], schema)
    }

    /// For `pipeline!`, which writes out again the plans that [`Plan::window`] has made.
    #[doc(hidden)]
    pub fn with_window_columns(self, layout: WindowLayout) -> Result<Plan> {
        let schema = [self.schema(), &layout.fields(self.schema())].concat();
        Self::node(Operator::Window(layout), vec![self], schema)
    }

    /// Skips `offset` rows and keeps the next `count`, or all of them.
    pub fn limit(self, offset: u64, count: Option<u64>) -> Result<Plan> {
        let schema = self.schema().to_vec();
        Self::node(Operator::Limit { offset, count }, vec![self], schema)
    }

    /// Joins it, as the left input, with `right`.
    pub fn join(self, right: Plan, join: Join) -> Result<Plan> {
        let columns = join.check(self.schema(), right.schema())?.len();
        self.join_for(right, join, (0..columns).collect())
    }

    /// The same, but [`Query::planned`] chooses the side to build and the join's place among its
    /// neighbours, and finds more keys in its condition and the filters above it. Rows come in
    /// any order.
    pub fn join_freely(self, right: Plan, join: Join) -> Result<Plan> {
        let is_movable = join.kind != JoinKind::NullAwareAnti && !join.keeps_order;
        Ok(self.join(right, join)?.chosen(if is_movable { Choice::Free } else { Choice::Caller }))
    }

    fn join_for(self, right: Plan, join: Join, emit: Vec<usize>) -> Result<Plan> {
        let all = join.check(self.schema(), right.schema())?;
        let schema = emit.iter().map(|&column| all[column].clone()).collect();
        Self::node(Operator::Join { join, emit }, vec![self, right], schema)
    }

    /// A join to take the place of this one.
    pub(crate) fn rejoin(
        &self,
        [left, right]: [Plan; 2],
        join: Join,
        emit: Vec<usize>,
    ) -> Result<Plan> {
        Ok(left.join_for(right, join, emit)?.chosen(self.choice()))
    }

    pub(crate) fn choice(&self) -> Choice {
        self.0.choice
    }

    pub(crate) fn chosen(mut self, choice: Choice) -> Plan {
        Arc::make_mut(&mut self.0).choice = choice;
        self
    }

    fn with_schema(mut self, schema: Vec<Field>) -> Plan {
        Arc::make_mut(&mut self.0).schema = schema;
        self
    }

    /// The rows of all `inputs`, under the names of the first. Their types must agree.
    pub fn union(inputs: Vec<Plan>) -> Result<Plan> {
        let schema = common_schema(inputs.iter().map(|input| input.schema().to_vec()))?;
        Self::node(Operator::Union, inputs, schema)
    }

    /// Gives each row once for each projection, as rollups and cubes need. The first has the names.
    pub fn expand(self, projections: Vec<Vec<(String, Expr)>>) -> Result<Plan> {
        let named = projections.into_iter().map(|columns| self.name_columns(columns));
        let (schemas, projections): (Vec<_>, Vec<_>) = named.collect::<Result<_>>()?;
        Self::node(Operator::Expand(projections), vec![self], common_schema(schemas.into_iter())?)
    }

    /// Gives each row once for each position in its `arrays`. The columns `position`, from 0, and
    /// an `element` for each array follow its own. If `outer`, a row without elements stays.
    pub fn unnest(self, arrays: Vec<Expr>, outer: bool) -> Result<Plan> {
        let mut schema =
            [self.schema(), &[Field::new("position", DataType::Int32, outer)]].concat();
        for array in &arrays {
            let element = array.nullable(self.schema()).map(|_| array.data_type().element())?;
            let element = element.ok_or_else(|| invalid!("{} is no array", array.data_type()))?;
            schema.push(Field::new("element", element, true));
        }
        Self::node(Operator::Unnest { arrays, outer }, vec![self], schema)
    }

    /// Names the struct fields within each column, depth first, for a result in Arrow's form.
    pub fn with_inner_names(self, names: Vec<Vec<String>>) -> Result<Plan> {
        let mut schema = self.schema().to_vec();
        schema.iter_mut().zip(names).for_each(|(field, names)| field.inner_names = names);
        Ok(self.with_schema(schema))
    }

    fn name_columns(&self, columns: Vec<(String, Expr)>) -> Result<(Vec<Field>, Vec<Expr>)> {
        let field = |(name, expr): (String, Expr)| {
            Ok((Field::new(name, expr.data_type(), expr.nullable(self.schema())?), expr))
        };
        columns.into_iter().map(field).collect()
    }

    /// Its columns.
    pub fn schema(&self) -> &[Field] {
        &self.0.schema
    }

    /// Its column at `position`, for use in an operator above it.
    pub fn column(&self, position: usize) -> Result<Expr> {
        let missing = || invalid!("no column {position} in an input of {}", self.schema().len());
        Ok(Expr::column(position, self.schema().get(position).ok_or_else(missing)?.data_type))
    }

    /// Its top operator.
    pub fn operator(&self) -> &Operator {
        &self.0.operator
    }

    /// What that operator reads.
    pub fn inputs(&self) -> &[Plan] {
        &self.0.inputs
    }

    /// How many operators it has. One that is read twice counts twice.
    pub(crate) fn operator_count(&self) -> usize {
        self.0.operators
    }

    /// Every expression of its top operator.
    pub(crate) fn expressions(&self) -> Vec<&Expr> {
        match self.operator() {
            Operator::Scan(_)
            | Operator::OneRow
            | Operator::Limit { .. }
            | Operator::Union
            | Operator::Window(_) => {
                vec![]
            }
            Operator::Expand(projections) => projections.iter().flatten().collect(),
            Operator::Join { join, .. } => join
                .keys
                .iter()
                .flat_map(|key| [&key.left, &key.right])
                .chain(&join.condition)
                .collect(),
            Operator::Filter(predicate) => vec![predicate],
            Operator::Project(columns) | Operator::Unnest { arrays: columns, .. } => {
                columns.iter().collect()
            }
            Operator::Aggregate { keys, measures, .. } => keys
                .iter()
                .chain(measures.iter().flat_map(|m| m.args().iter().chain(m.condition())))
                .collect(),
            Operator::Sort { keys, .. } => keys.iter().map(|(key, _)| key).collect(),
        }
    }

    /// The same operator over other inputs.
    pub(crate) fn with_inputs(&self, inputs: Vec<Plan>) -> Result<Plan> {
        self.rebuild(inputs, &|expr| Ok(expr.clone()))
    }

    /// The same operator over other inputs, with each expression passed through `change`.
    pub(crate) fn rebuild(
        &self,
        mut inputs: Vec<Plan>,
        change: &impl Fn(&Expr) -> Result<Expr>,
    ) -> Result<Plan> {
        let Some(input) = inputs.pop() else { return Ok(self.clone()) };
        let named = |columns: &[Expr]| -> Result<Vec<_>> {
            self.schema()
                .iter()
                .zip(columns)
                .map(|(field, expr)| Ok((field.name.clone(), change(expr)?)))
                .collect()
        };
        match self.operator() {
            Operator::Scan(_) | Operator::OneRow => Ok(self.clone()),
            Operator::Union => Plan::union([inputs, vec![input]].concat()),
            Operator::Expand(projections) => input
                .expand(projections.iter().map(|columns| named(columns)).collect::<Result<_>>()?),
            Operator::Join { join, emit } => self.rejoin(
                [inputs.remove(0), input],
                join.map(|expr, _| change(expr))?,
                emit.clone(),
            ),
            Operator::Unnest { arrays, outer } => {
                input.unnest(arrays.iter().map(change).collect::<Result<_>>()?, *outer)
            }
            Operator::Filter(predicate) => input.filter(change(predicate)?),
            Operator::Project(columns) => input.project(named(columns)?),
            Operator::Aggregate { keys, measures, may_repeat } => input.group(
                named(keys)?,
                measures.iter().map(|m| m.map(change)).collect::<Result<_>>()?,
                *may_repeat,
            ),
            Operator::Sort { keys, limit } => input.top(
                keys.iter()
                    .map(|(key, order)| Ok((change(key)?, *order)))
                    .collect::<Result<_>>()?,
                *limit,
            ),
            Operator::Window(layout) => input.with_window_columns(layout.clone()),
            Operator::Limit { offset, count } => input.limit(*offset, *count),
        }
    }
}

/// The columns that hold the rows of all `schemas`.
fn common_schema(mut schemas: impl Iterator<Item = Vec<Field>>) -> Result<Vec<Field>> {
    let types = |schema: &[Field]| schema.iter().map(|field| field.data_type).collect::<Vec<_>>();
    let mut common =
        schemas.next().ok_or_else(|| invalid!("a union or expand needs something to combine"))?;
    for schema in schemas {
        if types(&schema) != types(&common) {
            return Err(invalid!(
                "rows of ({}) cannot follow rows of ({})",
                List(&types(&schema)),
                List(&types(&common))
            ));
        }
        common.iter_mut().zip(schema).for_each(|(all, field)| all.nullable |= field.nullable);
    }
    Ok(common)
}
