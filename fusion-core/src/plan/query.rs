//! A whole query.

use super::{MAX_COLUMNS, Plan};
use crate::passes::{Catalog, order_joins};
use crate::{Expr, ExprKind, Field, Result, invalid, unsupported};

/// A plan with the parameters that it takes.
#[derive(Debug, Clone)]
pub struct Query {
    plan: Plan,
    parameters: Vec<Field>,
}

impl Query {
    /// Checks that the plan uses its parameters as they are declared.
    pub fn new(plan: Plan, parameters: Vec<Field>) -> Result<Query> {
        parameters.iter().try_for_each(|parameter| parameter.data_type.validate().map(drop))?;
        let mut check = |expr: Expr| match expr.kind() {
            ExprKind::Parameter(position)
                if parameters.get(*position).is_none_or(|p| p.data_type != expr.data_type()) =>
            {
                Err(invalid!("no parameter {position} of type {} is declared", expr.data_type()))
            }
            _ => Ok(expr),
        };
        let mut unvisited = vec![&plan];
        while let Some(next) = unvisited.pop() {
            if next.schema().len() > MAX_COLUMNS {
                return Err(unsupported!("more than {MAX_COLUMNS} columns"));
            }
            next.schema().iter().try_for_each(|field| field.data_type.validate().map(drop))?;
            next.expressions().iter().try_for_each(|expr| expr.rewrite(&mut check).map(drop))?;
            unvisited.extend(next.inputs());
        }
        Ok(Query { plan, parameters })
    }

    /// The same query with the order and the build sides of its [free joins](Plan::join_freely)
    /// chosen for tables with these statistics. It gives the same rows on any other tables.
    pub fn planned(&self, catalog: &Catalog) -> Result<Query> {
        let plan = order_joins(&self.plan, catalog)?.with_schema(self.plan.schema().to_vec());
        Ok(Query { plan, parameters: self.parameters.clone() })
    }

    /// Its plan.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Its parameters.
    pub fn parameters(&self) -> &[Field] {
        &self.parameters
    }
}
