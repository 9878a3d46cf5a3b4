//! A Substrait plan that is read once and run many times.

use crate::{Compiled, Inputs, jit, substrait::read_plan};
use fusion_core::{Field, Operator, Query, Result, find_name, invalid};

/// A plan that is ready for its tables. Any thread may use it, any number of times.
#[derive(Clone)]
pub struct Prepared {
    query: Query,
    compiled: Compiled,
    tables: Vec<String>,
    has_joins: bool,
}

impl Prepared {
    /// Reads a plan as [`read_plan`] does, and refuses it if Fusion cannot run it.
    pub fn new(plan: &[u8]) -> Result<Prepared> {
        Prepared::from_query(read_plan(plan)?)
    }

    /// The same for a query that is already built.
    pub fn from_query(query: Query) -> Result<Prepared> {
        let (mut tables, mut has_joins, mut unvisited) = (Vec::new(), false, vec![query.plan()]);
        while let Some(plan) = unvisited.pop() {
            match plan.operator() {
                Operator::Scan(name) if !tables.contains(name) => tables.push(name.clone()),
                Operator::Join { .. } => has_joins = true,
                _ => {}
            }
            unvisited.extend(plan.inputs().iter().rev());
        }
        Ok(Prepared { compiled: jit::compile(&query)?, query, tables, has_joins })
    }

    /// The query as its producer wrote it.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// The query compiled with no knowledge of its tables. Every run has this one's schema.
    pub fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// The names of the tables that it reads, each once.
    pub fn tables(&self) -> &[String] {
        &self.tables
    }

    /// The parameter of this name, or an error that lists those which it has.
    pub fn parameter(&self, name: &str) -> Result<&Field> {
        let parameters = self.query.parameters();
        let names: Vec<&str> = parameters.iter().map(|field| &*field.name).collect();
        match find_name(name, names.iter().copied())? {
            Some(position) => Ok(&parameters[position]),
            None if names.is_empty() => Err(invalid!("the plan takes no parameters")),
            None => Err(invalid!("the plan has no parameter {name:?}, only {names:?}")),
        }
    }

    /// The query for a run on `inputs`. Joins are ordered anew for those tables, and loops that an
    /// earlier run compiled come from the JIT's cache.
    pub fn compile(&self, inputs: &Inputs) -> Result<Compiled> {
        if self.has_joins {
            jit::compile(&inputs.plan(&self.query)?)
        } else {
            Ok(self.compiled.clone())
        }
    }
}
