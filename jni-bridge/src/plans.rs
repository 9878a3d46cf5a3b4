//! What Java's plans stand for. Recent ones are remembered, so that the tasks of a stage convert
//! and plan theirs once.

use crate::libraries::{self, Registered};
use crate::lock;
use crate::wire::Reader;
use fusion::core::program::{Origin, Program};
use fusion::core::{find_name, invalid};
use fusion::frontend::{Prepared, parse_value};
use fusion::{Compiled, Field, Inputs, Result, Scalar};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

const KEPT_PLANS: usize = 128;
const KEPT_BYTES: usize = 16 << 20;

/// Starts a call of a registered pipeline, and no Substrait plan: protobuf has no field 0.
const CALL: &[u8] = b"\0call";

/// The most recently used first.
static RECENT: Mutex<VecDeque<(Vec<u8>, Prepared)>> = Mutex::new(VecDeque::new());

pub enum Plan {
    Substrait(Prepared),
    /// With the values of its parameters, as [`Plan::parameters`] reads them, if they came along.
    Pipeline(Arc<Registered>, Vec<u8>),
}

impl Plan {
    pub fn read(plan: Vec<u8>) -> Result<Plan> {
        let Some(mut call) = plan.strip_prefix(CALL).map(Reader) else {
            return prepared(plan).map(Plan::Substrait);
        };
        Ok(Plan::Pipeline(libraries::find(&call.text()?, &call.text()?)?, call.0.to_vec()))
    }

    pub fn compiled(&self) -> &Compiled {
        match self {
            Plan::Substrait(prepared) => prepared.compiled(),
            Plan::Pipeline(pipeline, _) => &pipeline.compiled,
        }
    }

    /// Reads names and values, and converts each value to the type of its parameter.
    pub fn parameters(&self, given: &mut Reader) -> Result<Inputs> {
        let declared = self.compiled().parameters();
        let names: Vec<&str> = declared.iter().map(|field| &*field.name).collect();
        let given = given.list(|given| Ok((given.text()?, given.value()?)))?;
        given.into_iter().try_fold(Inputs::new(), |inputs, (name, value)| {
            let missing = || invalid!("the query has no parameter {name:?}, only {names:?}");
            let field = &declared[find_name(&name, names.iter().copied())?.ok_or_else(missing)?];
            let value = match value {
                Scalar::Bytes(text) if !field.data_type.is_bytes() => {
                    parse_value(&String::from_utf8_lossy(&text), field.data_type)
                        .map_err(|error| invalid!("parameter {name:?}: {error}"))?
                }
                stored => stored,
            };
            Ok(inputs.parameter(&field.name, value))
        })
    }

    /// The parameters that came with it, and the names that bound tables take in place of theirs.
    pub fn presets(&self) -> Result<(Inputs, Vec<&str>)> {
        let Plan::Pipeline(pipeline, values) = self else { return Ok(Default::default()) };
        let tables = scans(&pipeline.program).map(|scan| scan.0).collect();
        Ok((self.parameters(&mut Reader(values))?, tables))
    }
}

/// The table and the columns of each scan.
pub fn scans(program: &Program) -> impl Iterator<Item = (&str, &[Field])> {
    program.pipelines.iter().filter_map(|pipeline| match &pipeline.origin {
        Origin::Table { name, columns, .. } => Some((&**name, &**columns)),
        _ => None,
    })
}

fn prepared(plan: Vec<u8>) -> Result<Prepared> {
    let known = lock(&RECENT).iter().find(|entry| entry.0 == plan).map(|entry| entry.1.clone());
    let prepared = known.map_or_else(|| Prepared::new(&plan), Ok)?;

    let mut recent = lock(&RECENT);
    let (mut plans, mut bytes) = (1, plan.len());
    recent.retain(|(other, _)| {
        *other != plan && {
            (plans, bytes) = (plans + 1, bytes + other.len());
            plans <= KEPT_PLANS && bytes <= KEPT_BYTES
        }
    });
    recent.push_front((plan, prepared.clone()));
    Ok(prepared)
}
