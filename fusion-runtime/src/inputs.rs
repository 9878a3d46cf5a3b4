//! What a run is given.

use crate::hosting::{Crew, Task};
use crate::reader_table::ENDLESS_ROWS;
use crate::{Functions, Host, Metrics, Pool, ScanRequest, Source, Table, ThreadPool};
use fusion_core::program::{Origin, Program};
use fusion_core::{Field, Query, Result, Scalar, Signature, Statistics, invalid};
use std::sync::Arc;

/// The tables and parameters of one run, by name. Letter case matters only where names would
/// otherwise be ambiguous.
#[derive(Clone, Default)]
pub struct Inputs {
    tables: Vec<(String, Arc<dyn Table>)>,
    parameters: Vec<(String, Scalar)>,
    pub(crate) pool: Pool,
    host: Option<Arc<dyn Host>>,
    functions: Option<Arc<Functions>>,
    pub(crate) threads: Option<Arc<dyn ThreadPool>>,
    /// Has no helpers in a run that its caller drives.
    pub(crate) crew: Crew,
    pub(crate) metrics: Option<Arc<Metrics>>,
    /// Set for a run that a task may poll.
    pub(crate) task: Option<Arc<Task>>,
}

impl Inputs {
    /// No tables and no parameters.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets a step that runs alone, such as a sort, borrow the run's other threads.
    pub(crate) fn share_among(&mut self, threads: usize) {
        self.crew = Crew { pool: self.threads.clone(), helpers: threads.saturating_sub(1) };
    }

    /// Gives a table, in place of any of that name.
    pub fn table(mut self, name: impl Into<String>, table: impl Table + 'static) -> Self {
        set(&mut self.tables, name.into(), Arc::new(table));
        self
    }

    /// Gives a parameter, in place of any of that name.
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<Scalar>) -> Self {
        set(&mut self.parameters, name.into(), value.into());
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

    /// The same for a run in which `table` is [pushed](crate::Compiled::pusher). That counts as
    /// larger than any other, so its rows stream past the joins.
    pub fn plan_pushed(&self, query: &Query, table: &str) -> Result<Query> {
        query.planned(&|name, columns| match fusion_core::find_name(table, [name])? {
            Some(_) => Ok(Statistics::of_rows(ENDLESS_ROWS)),
            None => self.find_table(name)?.statistics(columns),
        })
    }

    /// Gives the run the functions that its plan calls.
    pub fn functions(self, functions: Functions) -> Self {
        Inputs { functions: Some(Arc::new(functions)), ..self }
    }

    /// Who evaluates the expression of this number.
    pub(crate) fn host_of(&self, expression: Option<u32>) -> Option<Arc<dyn Host>> {
        match expression? {
            Signature::HOST => Some(self.functions.clone().unwrap_or_default()),
            _ => self.host.clone(),
        }
    }

    /// Has the run use the host's threads. Without them, it uses some that all runs reuse.
    pub fn threads(self, threads: impl ThreadPool + 'static) -> Self {
        Inputs { threads: Some(Arc::new(threads)), ..self }
    }

    /// Has the run count each pipeline's rows and time in `metrics`.
    pub fn observe(self, metrics: Arc<Metrics>) -> Self {
        Inputs { metrics: Some(metrics), ..self }
    }

    /// Whether a task is polling the run, so that it must not wait.
    pub(crate) fn is_polled(&self) -> bool {
        self.task.as_ref().is_some_and(|task| task.waker().is_some())
    }

    /// Checks that the program has all that it needs, and tells the tables of their scans. Returns
    /// the parameters in the program's order.
    pub(crate) fn check(&self, program: &Program) -> Result<Vec<Scalar>> {
        let tables = || {
            program.pipelines.iter().filter_map(|pipeline| match &pipeline.origin {
                Origin::Table { name, .. } => Some(self.find_table(name)),
                _ => None,
            })
        };
        tables().try_for_each(|table| table.map(drop))?;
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
        let parameters = program.parameters.iter().map(value).collect::<Result<_>>()?;
        tables().flatten().for_each(|table| table.announce_scan());
        Ok(parameters)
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
    if let Some((_, value)) = given.iter().find(|(own, _)| own == name) {
        return Ok(value);
    }
    let names: Vec<&str> = given.iter().map(|(name, _)| &**name).collect();
    match fusion_core::find_name(name, names.iter().copied())? {
        Some(position) => Ok(&given[position].1),
        None => Err(invalid!("the query needs the {kind} {name:?}, and was given {names:?}")),
    }
}
