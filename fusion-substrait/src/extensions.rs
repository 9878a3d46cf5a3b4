//! Which function each anchor in a plan stands for.

use crate::{EXTENSION_URN, message::Message, schema};
use fusion_core::{Result, Signature, invalid, unsupported};
use std::collections::HashMap;

/// Whose definition of a function a plan means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Library {
    Standard,
    Fusion,
    /// One that the user has registered.
    User,
}

struct Declared<'a> {
    name: &'a str,
    /// Its URN or URI. DataFusion names none.
    source: Option<&'a str>,
}

pub struct Extensions<'a>(HashMap<u32, Declared<'a>>, &'a [Signature]);

impl<'a> Extensions<'a> {
    pub fn of(plan: &Message<'a>, users: &'a [Signature]) -> Result<Self> {
        let sources = |list, shape, anchor, name| -> Result<HashMap<u32, &'a str>> {
            let items = plan.children(list, shape)?;
            items.iter().map(|item| Ok((item.int(anchor)?, item.text(name)?))).collect()
        };
        let urns = sources("extension_urns", schema::URN, "extension_urn_anchor", "urn")?;
        let uris = sources("extension_uris", schema::URI, "extension_uri_anchor", "uri")?;
        let mut functions = HashMap::new();
        for declaration in plan.children("extensions", schema::DECLARATION)? {
            // A declared type or variation is refused where it is used.
            let function = declaration.optional("extension_function", schema::DECLARED_FUNCTION)?;
            let Some(function) = function else { continue };
            let urn = urns.get(&function.int("extension_urn_reference")?);
            let source = urn.or(uris.get(&function.int("extension_uri_reference")?)).copied();
            // The signature after the colon adds nothing to the arguments' own types.
            let name = function.text("name")?.split(':').next().unwrap_or_default();
            let anchor: u32 = function.int("function_anchor")?;
            if functions.insert(anchor, Declared { name, source }).is_some() {
                return Err(invalid!("two functions have the anchor {anchor}"));
            }
        }
        Ok(Extensions(functions, users))
    }

    /// The user's function of this name.
    pub fn user(&self, name: &str) -> Option<&'a Signature> {
        let exact = self.1.iter().find(|own| own.name == name);
        exact.or_else(|| self.1.iter().find(|own| own.name.eq_ignore_ascii_case(name)))
    }

    /// The function that a `ScalarFunction` or `AggregateFunction` calls.
    pub fn function(&self, call: &Message) -> Result<(Library, &'a str)> {
        let anchor: u32 = call.int("function_reference")?;
        let declared = self.0.get(&anchor);
        match *declared.ok_or_else(|| invalid!("no function has the anchor {anchor}"))? {
            Declared { name, source: Some(EXTENSION_URN) } => Ok((Library::Fusion, name)),
            Declared { name, source }
                if !source.is_some_and(is_standard) && self.user(name).is_some() =>
            {
                Ok((Library::User, name))
            }
            Declared { name, source: Some(source) } if !is_standard(source) => {
                Err(unsupported!("the function {name:?} of the extension {source:?}"))
            }
            Declared { name, .. } => Ok((Library::Standard, name)),
        }
    }
}

/// Before URNs, producers named the standard files by any path, or by their folder alone.
fn is_standard(source: &str) -> bool {
    const FAMILIES: &[&str] = &[
        "aggregate_generic",
        "arithmetic",
        "arithmetic_decimal",
        "boolean",
        "comparison",
        "datetime",
        "logarithmic",
        "rounding",
        "rounding_decimal",
        "string",
    ];
    let file = source.rsplit('/').next().unwrap_or_default();
    let family = file.strip_prefix("functions_").and_then(|rest| rest.strip_suffix(".yaml"));
    source.starts_with("extension:io.substrait:")
        || source.contains("/substrait-io/substrait/")
        || family.is_some_and(|family| FAMILIES.contains(&family))
}
