//! Turns Substrait plans, binary or JSON, into Fusion queries.
//!
//! Whatever could change a plan's meaning is either read or refused by name. That is why plans are
//! walked against our own list of fields, `schema`, which holds the old forms beside the new:
//! generated protobuf types drop the fields that their version does not know.

mod aggregate;
mod cast;
mod combine;
mod expression;
mod extensions;
mod form;
mod functions;
mod grouping;
mod join;
mod literal;
mod message;
mod nested;
mod options;
mod plan;
mod producer;
mod relation;
mod schema;
mod statistics;
mod subquery;
mod types;
mod window;
mod wire;

pub use form::read_plan;

use fusion_core::{Error, Query, Result, Signature, invalid, unsupported};
use message::Message;
use serde::Deserialize;

/// The URN under which a plan may call any of the engine's functions by its own name.
pub const EXTENSION_URN: &str = "extension:dev.fusion:functions";

/// The type URL of a window's optimisation which says that its input is already sorted.
pub const SORTED_INPUT: &str = "dev.fusion/SortedInput";

/// The table that the query of an `ExtendedExpression` reads.
pub const INPUT_TABLE: &str = "input";

/// The size of the largest plan.
pub const MAX_PLAN_BYTES: usize = 64 << 20;

/// How deeply messages may nest. A call within a call takes three levels.
pub const MAX_NESTING: usize = 6400;

/// Enough for [`MAX_NESTING`] in an unoptimised build. Only what is used is ever committed.
const STACK_BYTES: usize = 128 << 20;

/// Reads a plan in protobuf's binary form.
pub fn from_bytes(plan: &[u8]) -> Result<Query> {
    Reader::default().plan_from_bytes(plan)
}

/// Reads a plan in protobuf's JSON form.
pub fn from_json(plan: &str) -> Result<Query> {
    Reader::default().plan_from_json(plan)
}

/// Reads an `ExtendedExpression` in protobuf's binary form. The query has a column for each
/// expression, and a row for each of the table [`INPUT_TABLE`].
pub fn expressions_from_bytes(extended: &[u8]) -> Result<Query> {
    Reader::default().expressions_from_bytes(extended)
}

/// The same for protobuf's JSON form.
pub fn expressions_from_json(extended: &str) -> Result<Query> {
    Reader::default().expressions_from_json(extended)
}

/// Reads plans that may call the user's own functions.
#[derive(Debug, Clone, Copy, Default)]
pub struct Reader<'a>(&'a [Signature]);

impl<'a> Reader<'a> {
    /// A call of one of these names means that function, unless the plan declares it in one of
    /// Substrait's or Fusion's own extensions.
    pub fn with_functions(functions: &'a [Signature]) -> Self {
        Reader(functions)
    }

    /// As [`from_bytes`].
    pub fn plan_from_bytes(self, plan: &[u8]) -> Result<Query> {
        with_room(plan.len(), || plan::convert(&Message::from_wire(plan, schema::PLAN)?, self.0))
    }

    /// As [`from_json`].
    pub fn plan_from_json(self, plan: &str) -> Result<Query> {
        with_room(plan.len(), || {
            plan::convert(&Message::from_json(&parse(plan)?, schema::PLAN)?, self.0)
        })
    }

    /// As [`expressions_from_bytes`].
    pub fn expressions_from_bytes(self, extended: &[u8]) -> Result<Query> {
        with_room(extended.len(), || {
            plan::convert_expressions(&Message::from_wire(extended, schema::EXTENDED)?, self.0)
        })
    }

    /// As [`expressions_from_json`].
    pub fn expressions_from_json(self, extended: &str) -> Result<Query> {
        with_room(extended.len(), || {
            let json = parse(extended)?;
            plan::convert_expressions(&Message::from_json(&json, schema::EXTENDED)?, self.0)
        })
    }
}

fn parse(plan: &str) -> Result<serde_json::Value> {
    let text = plan.trim_start_matches('\u{feff}');
    check_json_nesting(text)?;
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.disable_recursion_limit();
    serde_json::Value::deserialize(&mut parser)
        .and_then(|json| parser.end().map(|()| json))
        .map_err(|error| invalid!("the plan is not JSON: {error}"))
}

/// Converts on a thread of its own, since the caller's stack may be as small as a JVM's.
fn with_room(bytes: usize, convert: impl FnOnce() -> Result<Query> + Send) -> Result<Query> {
    if bytes > MAX_PLAN_BYTES {
        return Err(unsupported!("a plan of more than {MAX_PLAN_BYTES} bytes"));
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let running = thread.spawn_scoped(scope, || Error::catching_panics(convert));
        let running = running.map_err(|error| Error::Io {
            kind: error.kind(),
            message: format!("cannot start a thread to read the plan: {error}"),
        })?;
        running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Bounds the parser's recursion. An array may stand between any two messages.
fn check_json_nesting(text: &str) -> Result<()> {
    let (mut depth, mut quoted, mut escaped) = (0usize, false, false);
    for byte in text.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = quoted,
            b'"' => quoted = !quoted,
            b'{' | b'[' if !quoted => depth += 1,
            b'}' | b']' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > 2 * MAX_NESTING {
            return Err(message::too_deep());
        }
    }
    Ok(())
}
