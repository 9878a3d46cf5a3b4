//! A Substrait plan that is read once and run many times.

use crate::{Compiled, Inputs, jit, substrait};
use fusion_core::{Field, Operator, Query, Result, find_name, invalid};

/// Reads a Substrait plan in protobuf's binary form or in its JSON form, whichever it is in.
pub fn read_plan(plan: &[u8]) -> Result<Query> {
    let utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = units.as_chunks().0.iter().copied().map(unit).collect();
        substrait::from_json(
            &String::from_utf16(&units).map_err(|why| invalid!("the plan: {why}"))?,
        )
    };
    match plan {
        // PowerShell saves a program's output as UTF-16.
        [0xff, 0xfe, units @ ..] => return utf16(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => return utf16(units, u16::from_be_bytes),
        _ => {}
    }
    let content = plan.strip_prefix("\u{feff}".as_bytes()).unwrap_or(plan).trim_ascii();
    // A binary plan may start like JSON, but it always has tags that are control characters.
    let is_text = || content.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace());
    match content.first() {
        None => Err(invalid!("the plan is empty")),
        Some(b'{') if plan[0] != b'\n' || is_text() => substrait::from_json(
            str::from_utf8(plan).map_err(|why| invalid!("the plan's JSON is not UTF-8: {why}"))?,
        ),
        _ if is_text() => Err(invalid!(
            "the plan is text, but no JSON object: Fusion runs Substrait plans and reads no SQL"
        )),
        _ => substrait::from_bytes(plan),
    }
}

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
        let _ = inputs;
        if self.has_joins {
            jit::compile(&inputs.plan(&self.query)?)
        } else {
            Ok(self.compiled.clone())
        }
    }
}
