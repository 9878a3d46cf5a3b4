//! Function options.

use crate::{extensions::Library, message::Message, plan::Converter, schema};
use fusion_core::{DataType, Nan, Options, Overflow, Result, Rounding, ZeroDivisor, unsupported};

impl Converter<'_> {
    /// The meaning of a call on `operands`: its options, each at the first of its preferences that
    /// the engine has, over the defaults.
    pub fn options(&self, call: &Message, operands: DataType) -> Result<Options> {
        let (library, function) = self.extensions.function(call)?;
        let mut options = match library {
            Library::Fusion | Library::User => Options::ANSI,
            Library::Standard => self.producer.defaults(function, operands),
        };
        for option in call.children("options", schema::OPTION)? {
            let (name, preferences) = (option.text("name")?, option.texts("preference")?);
            let is_honoured = |value: &&str| {
                let (name, value) = (name.to_ascii_lowercase(), value.to_ascii_uppercase());
                set(&mut options, (library, function, operands), &name, &value)
            };
            if !preferences.iter().any(is_honoured) {
                return Err(unsupported!("the option {name} = {preferences:?} of {function}"));
            }
        }
        Ok(options)
    }
}

/// Sets one option, if the engine can honour it for this call.
fn set(options: &mut Options, call: (Library, &str, DataType), name: &str, value: &str) -> bool {
    let (library, function, operands) = call;
    let (own, floats) = (library == Library::Fusion, operands.is_float());
    // The only domain error of an exact remainder is a zero divisor.
    let zero_divisor = name == "on_division_by_zero"
        || name == "on_domain_error" && function == "modulus" && !floats;
    match (name, value) {
        ("overflow", "ERROR") => options.overflow = Overflow::Error,
        ("overflow", "SILENT") => options.overflow = Overflow::Wrap,
        ("overflow", "NULL") if own => options.overflow = Overflow::Null,
        (_, "ERROR") if zero_divisor => options.zero_divisor = ZeroDivisor::Error,
        (_, "NULL") if zero_divisor => options.zero_divisor = ZeroDivisor::Null,
        (_, "IEEE") if zero_divisor => options.zero_divisor = ZeroDivisor::Ieee,
        ("rounding", "TIE_AWAY_FROM_ZERO") if !floats => options.rounding = Rounding::HalfUp,
        ("rounding", "TRUNCATE") if !floats => options.rounding = Rounding::Down,
        ("nan", "GREATEST") if own => options.nan = Nan::Greatest,
        ("nan", "IEEE") if own => options.nan = Nan::Ieee,
        ("host", _) if own && value.parse::<u32>().is_ok() => options.host = value.parse().ok(),
        // What the engine always does.
        ("rounding", "TIE_TO_EVEN") | ("on_domain_error", "NAN") if floats => {}
        ("division_type", "TRUNCATE") | ("case_sensitivity", "CASE_SENSITIVE") => {}
        _ => return false,
    }
    true
}
