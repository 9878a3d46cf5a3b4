//! Bare expressions over one batch at a time.

use crate::core::{ExprKind, invalid};
use crate::{Compiled, DataType, Expr, Field, Inputs, Operator, Plan, Pusher, Query, Result, jit};
use arrow_array::{BooleanArray, RecordBatch, UInt32Array, cast::AsArray};
use arrow_schema::SchemaRef;
use std::sync::{Mutex, PoisonError};

/// Computes expressions for each row of a batch. Any number of threads may use one at once.
pub struct Projector(Evaluator);

/// Finds the rows of a batch for which a condition is TRUE. Any number of threads may use one at
/// once.
pub struct Filter {
    test: Evaluator,
    rows: Evaluator,
}

/// Keeps a run open for each thread that has called at once, so that a call sets nothing up.
struct Evaluator {
    compiled: Compiled,
    table: String,
    inputs: Inputs,
    idle: Mutex<Vec<Pusher>>,
}

impl Evaluator {
    fn new(query: &Query, table: &str) -> Result<Self> {
        let (compiled, table) = (jit::compile(query)?, table.into());
        Ok(Evaluator { compiled, table, inputs: Inputs::new(), idle: Mutex::default() })
    }

    fn with(self, inputs: Inputs) -> Self {
        Evaluator { inputs, idle: Mutex::default(), ..self }
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let known = idle().pop();
        let start = || self.compiled.pusher(&self.table, self.inputs.clone());
        let mut run = known.map_or_else(start, Ok)?;
        let result = run.push_whole(batch.clone())?;
        idle().push(run);
        Ok(result)
    }
}

fn projection(fields: Vec<Field>, columns: Vec<(String, Expr)>) -> Result<Query> {
    let inner_names = |(_, expr): &(String, Expr)| match expr.kind() {
        ExprKind::Column(position) => fields.get(*position).map(|own| own.inner_names.clone()),
        _ => None,
    };
    let names = columns.iter().map(|column| inner_names(column).unwrap_or_default()).collect();
    Query::new(Plan::scan("input", fields).project(columns)?.with_inner_names(names)?, Vec::new())
}

/// The scan below a plan of projections, its table, and the plan's columns in terms of it.
fn flattened(plan: &Plan) -> Result<(&Plan, &str, Vec<Expr>)> {
    match plan.operator() {
        Operator::Scan(table) => {
            let columns = (0..plan.schema().len()).map(|position| plan.column(position));
            Ok((plan, table, columns.collect::<Result<_>>()?))
        }
        Operator::Project(columns) => {
            let (scan, table, below) = flattened(&plan.inputs()[0])?;
            let column = |own: &Expr| own.substitute(|position, _| below[position].clone());
            Ok((scan, table, columns.iter().map(column).collect::<Result<_>>()?))
        }
        _ => Err(invalid!("a projector or filter takes only projections of a table, not:\n{plan}")),
    }
}

impl Projector {
    /// Compiles named expressions over `fields`, which a batch must have by name.
    pub fn new(fields: Vec<Field>, columns: Vec<(String, Expr)>) -> Result<Self> {
        Self::from_query(&projection(fields, columns)?)
    }

    /// Compiles a query that only projects a table, as one from an `ExtendedExpression` does.
    pub fn from_query(query: &Query) -> Result<Self> {
        Evaluator::new(query, flattened(query.plan())?.1).map(Projector)
    }

    /// Gives it the parameters and the functions that its expressions use.
    pub fn with(self, inputs: Inputs) -> Self {
        Projector(self.0.with(inputs))
    }

    /// The schema of its results.
    pub fn schema(&self) -> &SchemaRef {
        self.0.compiled.arrow_schema()
    }

    /// A row of results for each row of `batch`. After an error it can be used again.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        self.0.evaluate(batch)
    }
}

impl Filter {
    /// Compiles a boolean over `fields`, which a batch must have by name.
    pub fn new(fields: Vec<Field>, condition: Expr) -> Result<Self> {
        Self::from_query(&projection(fields, vec![condition.named("condition")])?)
    }

    /// Compiles a query that projects a table to one boolean, as one from an `ExtendedExpression`
    /// does.
    pub fn from_query(query: &Query) -> Result<Self> {
        let (scan, table, columns) = flattened(query.plan())?;
        let condition = match &columns[..] {
            [only] if only.data_type() == DataType::Boolean => only.clone(),
            [only] => return Err(invalid!("a filter needs a boolean, not {}", only.data_type())),
            _ => return Err(invalid!("a filter needs one expression, not {}", columns.len())),
        };
        let rows = Query::new(scan.clone().filter(condition)?, query.parameters().to_vec())?;
        Ok(Filter { test: Evaluator::new(query, table)?, rows: Evaluator::new(&rows, table)? })
    }

    /// Gives it the parameters and the functions that its condition uses.
    pub fn with(self, inputs: Inputs) -> Self {
        Filter { test: self.test.with(inputs.clone()), rows: self.rows.with(inputs) }
    }

    /// For each row, whether it is kept. None is NULL.
    pub fn mask(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        // Results have FALSE under each NULL.
        let values = self.test.evaluate(batch)?.column(0).as_boolean().values().clone();
        Ok(BooleanArray::new(values, None))
    }

    /// The positions of the rows that are kept, in order.
    pub fn select(&self, batch: &RecordBatch) -> Result<UInt32Array> {
        if u32::try_from(batch.num_rows()).is_err() {
            return Err(invalid!("a selection cannot number {} rows", batch.num_rows()));
        }
        Ok(self.mask(batch)?.values().set_indices_u32().collect::<Vec<_>>().into())
    }

    /// The rows that are kept, with the filter's fields in the Arrow types of results.
    pub fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        self.rows.evaluate(batch)
    }
}
