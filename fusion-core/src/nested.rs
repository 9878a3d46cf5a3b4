//! Array, map and struct types.

use crate::expr::List;
use crate::{DataType, Error, MAX_COLUMNS, Result, unsupported};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{fmt, hash, ptr};

/// How deeply types may nest.
pub const MAX_TYPE_DEPTH: usize = 32;

/// Each distinct list of parts is kept for good, so a process takes only this many parts in all.
const MOST_KEPT_PARTS: usize = 1 << 20;

/// The types within a nested one. Equal lists are one allocation, which keeps a type `Copy`.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "Vec<DataType>", try_from = "Vec<DataType>")]
pub struct Parts(&'static Kept);

struct Kept {
    types: Vec<DataType>,
    depth: usize,
    /// The types at all depths.
    size: usize,
}

impl TryFrom<Vec<DataType>> for Parts {
    type Error = Error;

    fn try_from(types: Vec<DataType>) -> Result<Parts> {
        type Known = HashMap<&'static [DataType], Parts>;
        static KNOWN: LazyLock<Mutex<(Known, usize)>> = LazyLock::new(Mutex::default);
        let (known, kept) = &mut *KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&parts) = known.get(&types[..]) {
            return Ok(parts);
        }
        types.iter().try_for_each(|part| part.validate().map(drop))?;
        let inner = || types.iter().filter_map(|part| part.nested()).map(|parts| parts.0);
        let depth = 1 + inner().map(|own| own.depth).max().unwrap_or(0);
        let size = types.len() + inner().map(|own| own.size).sum::<usize>();
        if depth > MAX_TYPE_DEPTH || size > MAX_COLUMNS {
            return Err(unsupported!(
                "a type nested more than {MAX_TYPE_DEPTH} deep, or of over {MAX_COLUMNS} parts"
            ));
        }
        if *kept + types.len() > MOST_KEPT_PARTS {
            return Err(unsupported!("more distinct nested types in one process"));
        }
        *kept += types.len();
        let parts = Parts(Box::leak(Box::new(Kept { types, depth, size })));
        known.insert(&parts.0.types, parts);
        Ok(parts)
    }
}

impl From<Parts> for Vec<DataType> {
    fn from(parts: Parts) -> Self {
        parts.0.types.clone()
    }
}

impl PartialEq for Parts {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl Eq for Parts {}

impl hash::Hash for Parts {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        ptr::hash(self.0, state);
    }
}

impl fmt::Display for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        List(&self.0.types).fmt(f)
    }
}

impl fmt::Debug for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl DataType {
    /// An array of `element`s.
    pub fn array(element: DataType) -> Result<Self> {
        vec![element].try_into().map(Self::Array)
    }

    /// A map from `key` to `value`.
    pub fn map(key: DataType, value: DataType) -> Result<Self> {
        vec![key, value].try_into().map(Self::Map)
    }

    /// A struct of these fields.
    pub fn structure(fields: Vec<DataType>) -> Result<Self> {
        fields.try_into().map(Self::Struct)
    }

    fn nested(self) -> Option<Parts> {
        match self {
            Self::Array(parts) | Self::Map(parts) | Self::Struct(parts) => Some(parts),
            _ => None,
        }
    }

    /// Whether this is an array, a map or a struct.
    pub fn is_nested(self) -> bool {
        self.nested().is_some()
    }

    /// An array's element, a map's key and value, or a struct's fields. Other types have none.
    pub fn parts(self) -> &'static [DataType] {
        self.nested().map_or(&[], |parts| &parts.0.types)
    }

    /// The element of an array.
    pub fn element(self) -> Option<DataType> {
        if let Self::Array(_) = self { self.parts().first().copied() } else { None }
    }

    /// The key and value of a map.
    pub fn entry(self) -> Option<[DataType; 2]> {
        if let Self::Map(_) = self { self.parts().try_into().ok() } else { None }
    }

    /// The fields of a struct.
    pub fn fields(self) -> Option<&'static [DataType]> {
        if let Self::Struct(_) = self { Some(self.parts()) } else { None }
    }

    /// Whether it, or a type at any depth within it, meets `test`.
    pub fn holds(self, test: fn(DataType) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.holds(test))
    }

    /// Whether its values have an order, as all have but maps.
    pub fn is_ordered(self) -> bool {
        !self.holds(|of| of.entry().is_some())
    }

    /// How many struct fields lie within it, at all depths.
    pub fn inner_names(self) -> usize {
        let within: usize = self.parts().iter().map(|part| part.inner_names()).sum();
        within + self.fields().map_or(0, <[_]>::len)
    }
}
