//! Reads the plan and opens what it runs on.

use crate::{Misuse, arguments::Job, memory, progress::Progress};
use anyhow::{Context, Result, bail, ensure};
use fusion::frontend::{self, Prepared};
use fusion::{Batches, Compiled, Inputs, Metrics, Pool, Scalar, Table};
use fusion::{core::find_name, substrait::MAX_PLAN_BYTES};
use std::fs::File;
use std::io::{self, Read};
use std::{path::PathBuf, sync::Arc};

/// A table of the plan.
#[derive(Clone)]
pub struct Opened {
    pub name: String,
    pub path: PathBuf,
    pub table: Arc<dyn Table>,
}

/// A run that has started, with what reports on it.
pub struct Started {
    pub batches: Batches,
    pub metrics: Arc<Metrics>,
    pub pool: Pool,
    pub progress: Progress,
}

pub fn inputs(tables: &[Opened]) -> Inputs {
    tables.iter().fold(Inputs::new(), |inputs, it| inputs.table(&it.name, it.table.clone()))
}

impl Job {
    pub fn prepare(&self) -> Result<Prepared> {
        let read = || -> Result<Prepared> {
            let source: Box<dyn Read> = match self.plan.to_str() {
                Some("-") => Box::new(io::stdin()),
                _ => Box::new(File::open(&self.plan)?),
            };
            let mut plan = Vec::new();
            source.take(MAX_PLAN_BYTES as u64 + 1).read_to_end(&mut plan)?;
            let is_table = plan.starts_with(b"PAR1") || plan.starts_with(b"ARROW1");
            ensure!(!is_table, "this is a table, and the first argument is a Substrait plan");
            Ok(Prepared::new(&plan)?)
        };
        read().with_context(|| self.plan.display().to_string())
    }

    pub fn has_tables(&self) -> bool {
        self.tables.is_some() || !self.table.is_empty()
    }

    /// Opens the tables that the plan reads, and no others.
    pub fn open(&self, prepared: &Prepared) -> Result<Vec<Opened>> {
        let given: Vec<&str> = self.table.iter().map(|(name, _)| &**name).collect();
        refuse_repeats("table", &given)?;
        let open = |name: &String| {
            let path = match (find_name(name, given.iter().copied())?, &self.tables) {
                (Some(position), _) => self.table[position].1.clone(),
                (None, Some(folder)) => frontend::find_table(folder, name)?,
                (None, None) => bail!(Misuse(format!(
                    "the plan reads the table {name:?}: give --table {name}=PATH or --tables DIR"
                ))),
            };
            let table = frontend::open_table(&path).with_context(|| format!("table {name:?}"))?;
            Ok(Opened { name: name.clone(), path, table })
        };
        prepared.tables().iter().map(open).collect()
    }

    pub fn start(
        &self,
        prepared: &Prepared,
        compiled: &Compiled,
        tables: Vec<Opened>,
    ) -> Result<Started> {
        let (pool, metrics) =
            (self.memory.map_or_else(Pool::default, memory::limit), Arc::new(Metrics::new()));
        let inputs = self.bind(prepared, inputs(&tables))?;
        let inputs = inputs.pool(pool.clone()).observe(metrics.clone());
        let batches = compiled.batches(inputs, self.threads())?;
        let progress = Progress::start(tables, metrics.clone(), pool.clone());
        Ok(Started { batches, metrics, pool, progress })
    }

    /// Adds the parameters to `inputs`, and refuses to leave one out.
    fn bind(&self, prepared: &Prepared, mut inputs: Inputs) -> Result<Inputs> {
        let values = self.param.iter().map(|(name, text)| (&**name, Some(text)));
        let values: Vec<_> = values.chain(self.null.iter().map(|name| (&**name, None))).collect();
        let given: Vec<&str> = values.iter().map(|(name, _)| *name).collect();
        refuse_repeats("parameter", &given)?;
        for (name, text) in values {
            let value = prepared.parameter(name).and_then(|field| {
                text.map_or(Ok(Scalar::Null), |text| frontend::parse_value(text, field.data_type))
            });
            let value = value.map_err(|error| Misuse(format!("parameter {name}: {error}")))?;
            inputs = inputs.parameter(name, value);
        }
        match prepared.query().parameters().iter().find(|field| !given.contains(&&*field.name)) {
            Some(fusion::Field { name, data_type, .. }) => bail!(Misuse(format!(
                "the plan takes parameter {name}, of type {data_type}: give --param {name}=VALUE"
            ))),
            None => Ok(inputs),
        }
    }

    pub fn threads(&self) -> usize {
        let affordable =
            self.memory.map_or(usize::MAX, |limit| (limit / memory::THREAD_BYTES).max(1));
        self.threads.unwrap_or_else(|| frontend::default_threads().min(affordable))
    }
}

fn refuse_repeats(kind: &str, names: &[&str]) -> Result<()> {
    match names.iter().enumerate().find(|(at, name)| names[..*at].contains(name)) {
        Some((_, name)) => bail!(Misuse(format!("the {kind} {name:?} is given twice"))),
        None => Ok(()),
    }
}
