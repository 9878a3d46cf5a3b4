//! What a run is given.

use crate::{Host, Pool, ScanRequest, Source, Table};
use fusion_core::program::{Origin, Program};
use fusion_core::{Field, Query, Result, Scalar, invalid};
use std::sync::Arc;

/// The tables and parameters of one run, by name. Letter case matters only where names would
/// otherwise be ambiguous.
#[derive(Clone, Default)]
pub struct Inputs {
    tables: Vec<(String, Arc<dyn Table>)>,
    parameters: Vec<(String, Scalar)>,
    pub(crate) pool: Pool,
    pub(crate) host: Option<Arc<dyn Host>>,
}

impl Inputs {
    /// No tables and no parameters.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a table, in place of any of that name.
    pub fn table(mut self, name: impl Into<String>, table: impl Table + 'static) -> Self {
        set(&mut self.tables, name.into(), Arc::new(table));
        self
    }

    /// Gives a parameter, in place of any of that name.
    pub fn parameter(mut self, name: impl Into<String>, value: Scalar) -> Self {
        set(&mut self.parameters, name.into(), value);
        self
    }

    /// Has the run take its memory from `pool`. Without one it has no limit.
    pub fn pool(self, pool: Pool) -> Self {
        Inputs { pool, ..self }
    }

    /// Gives the run a host, for the plan's calls that name one of its expressions.
    pub fn host(self, host: impl Host + 'static) -> Self {
        Inputs { host: Some(Arc::new(host)), ..self }
    }

    /// Orders a query's free joins, such as those of a Substrait plan, by the statistics of these
    /// tables. A query that is compiled without this takes all its tables to be of one size.
    pub fn plan(&self, query: &Query) -> Result<Query> {
        query.planned(&|table, columns| self.find_table(table)?.statistics(columns))
    }

    /// Checks that the program has all that it needs, and returns its parameters in its order.
    pub(crate) fn check(&self, program: &Program) -> Result<Vec<Scalar>> {
        for pipeline in &program.pipelines {
            if let Origin::Table { name, .. } = &pipeline.origin {
                self.find_table(name)?;
            }
        }
        let value = |Field { name, data_type, nullable, .. }: &Field| match find(
            &self.parameters,
            "parameter",
            name,
        )? {
            Scalar::Null if !nullable => Err(invalid!("the parameter {name:?} cannot be NULL")),
            value => value
                .check(*data_type)
                .map(|()| value.clone())
                .map_err(|error| invalid!("parameter {name:?}: {error}")),
        };
        program.parameters.iter().map(value).collect()
    }

    pub(crate) fn find_table(&self, name: &str) -> Result<&Arc<dyn Table>> {
        find(&self.tables, "table", name)
    }

    pub(crate) fn scan(
        &self,
        name: &str,
        request: &ScanRequest,
        workers: usize,
    ) -> Result<Vec<Box<dyn Source>>> {
        let sources = self.find_table(name)?.scan(request, workers)?;
        if !(1..=workers).contains(&sources.len()) {
            return Err(invalid!(
                "the table {name:?} gave {} sources for {workers} workers",
                sources.len()
            ));
        }
        Ok(sources)
    }
}

fn set<T>(given: &mut Vec<(String, T)>, name: String, value: T) {
    given.retain(|(known, _)| *known != name);
    given.push((name, value));
}

fn find<'a, T>(given: &'a [(String, T)], kind: &str, name: &str) -> Result<&'a T> {
    let names: Vec<&str> = given.iter().map(|(name, _)| &**name).collect();
    match fusion_core::find_name(name, names.iter().copied())? {
        Some(position) => Ok(&given[position].1),
        None => Err(invalid!("the query needs the {kind} {name:?}, and was given {names:?}")),
    }
}
