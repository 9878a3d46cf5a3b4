//! Function options.

use crate::{extensions::Library, message::Message, plan::Converter, schema};
use fusion_core::{DataType, Nan, Options, Overflow, Result, Rounding, ZeroDivisor, unsupported};

/// The options that choose among a standard function's meanings: functions, option, values.
const CHOICES: &[(&[&str], &str, &[&str])] = &[
    (&["concat"], "null_handling", &["IGNORE_NULLS", "ACCEPT_NULLS"]),
    (&["substring"], "negative_start", &["WRAP_FROM_END", "LEFT_OF_BEGINNING", "ERROR"]),
    (&["like", "contains", "starts_with", "ends_with"], "case_sensitivity", &["CASE_INSENSITIVE"]),
    (&["upper", "lower"], "char_set", &["UTF8"]),
    (&["upper", "lower"], "full_unicode", &["TRUE"]),
    (&["trim", "ltrim", "rtrim"], "spaces_only", &["FALSE"]),
    (&["round"], "rounding", &["TIE_AWAY_FROM_ZERO", "TIE_TO_EVEN"]),
    (&["power"], "complex_number_result", &["NAN", "ERROR"]),
    (&["ln", "log2", "log10"], "on_log_zero", &["MINUS_INFINITY", "ERROR"]),
    (
        &["sqrt", "ln", "log2", "log10", "asin", "acos", "acosh", "atanh"],
        "on_domain_error",
        &["ERROR", "NULL", "NONE", "NAN"],
    ),
    (&["std_dev", "variance"], "distribution", &["SAMPLE", "POPULATION"]),
];

/// Those of a call.
#[derive(Default)]
pub struct Choices(Vec<(&'static str, &'static str)>);

impl Choices {
    pub fn get(&self, option: &str) -> Option<&'static str> {
        self.0.iter().find(|choice| choice.0 == option).map(|choice| choice.1)
    }

    /// Notes an option, if `function` has this value of it.
    fn add(&mut self, function: &str, option: &str, value: &str) -> bool {
        let known = CHOICES.iter().find(|entry| entry.0.contains(&function) && entry.1 == option);
        let choice =
            known.and_then(|entry| Some((entry.1, *entry.2.iter().find(|own| **own == value)?)));
        self.0.extend(choice);
        choice.is_some()
    }
}

impl Converter<'_> {
    /// The options of a call on `operands`, for a function that has no [`Choices`].
    pub fn options(&self, call: &Message, operands: DataType) -> Result<Options> {
        Ok(self.meaning(call, operands)?.0)
    }

    /// The meaning of a call on `operands`: its options, each at the first of its preferences that
    /// the engine has, over the defaults.
    pub fn meaning(&self, call: &Message, operands: DataType) -> Result<(Options, Choices)> {
        let (library, function) = self.extensions.function(call)?;
        let mut options = match library {
            Library::Fusion | Library::User => Options::ANSI,
            Library::Standard => self.producer.defaults(function, operands),
        };
        let mut choices = Choices::default();
        for option in call.children("options", schema::OPTION)? {
            let (name, preferences) = (option.text("name")?, option.texts("preference")?);
            let is_honoured = |value: &&str| {
                let (name, value) = (name.to_ascii_lowercase(), value.to_ascii_uppercase());
                // The standard's definitions and its test cases disagree on an integer's NaN.
                let is_unsure =
                    name == "on_domain_error" && value == "NAN" && operands.is_integer();
                library == Library::Standard && !is_unsure && choices.add(function, &name, &value)
                    || set(&mut options, (library, function, operands), &name, &value)
            };
            if !preferences.iter().any(is_honoured) {
                return Err(unsupported!("the option {name} = {preferences:?} of {function}"));
            }
        }
        Ok((options, choices))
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
        // An integer has no NaN.
        (_, "NAN") if zero_divisor && !floats => options.zero_divisor = ZeroDivisor::Null,
        (_, "IEEE") if zero_divisor => options.zero_divisor = ZeroDivisor::Ieee,
        ("rounding", _) if function == "round" && !own => return false,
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
