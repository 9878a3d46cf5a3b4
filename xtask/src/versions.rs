//! The versions of Spark that the plugin is built for.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result};
use pico_args::Arguments;

/// One release of Spark. A jar serves all releases of its minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spark {
    /// Such as `4.1`.
    pub minor: &'static str,
    /// The binary version of its Scala.
    pub scala: &'static str,
    patch: u32,
}

impl Spark {
    /// The newest release of each minor version, as in the profiles of `spark-shim/pom.xml`.
    pub const ALL: [Self; 5] = [
        Self::OLDEST,
        Self { minor: "4.0", scala: "2.13", patch: 5 },
        Self::DEFAULT,
        Self { minor: "4.2", scala: "2.13", patch: 1 },
        Self::NEWEST,
    ];
    pub const OLDEST: Self = Self { minor: "3.5", scala: "2.12", patch: 10 };
    pub const DEFAULT: Self = Self { minor: "4.1", scala: "2.13", patch: 4 };
    pub const NEWEST: Self = Self { minor: "4.3", scala: "2.13", patch: 0 };

    /// Those named by `--spark`, or else all.
    pub fn chosen(arguments: &mut Arguments) -> Result<Vec<Self>> {
        let named = arguments.values_from_str("--spark")?;
        Ok(if named.is_empty() { Self::ALL.to_vec() } else { named })
    }

    /// Such as `4.1.4`.
    pub fn release(self) -> String {
        format!("{}.{}", self.minor, self.patch)
    }

    /// The first release of the same minor version.
    pub fn first(self) -> Self {
        Self { patch: 0, ..self }
    }

    /// The plugin's name in Maven, and that of its jar.
    pub fn artifact(self) -> String {
        format!("fusion-spark-{}_{}", self.minor, self.scala)
    }
}

impl Default for Spark {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl fmt::Display for Spark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.minor)
    }
}

impl FromStr for Spark {
    type Err = Error;

    fn from_str(minor: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|spark| spark.minor == minor);
        known.with_context(|| format!("name one of {}", Self::ALL.map(|own| own.minor).join(", ")))
    }
}
