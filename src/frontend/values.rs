//! Values and settings as people type them.

use fusion_core::{DataType, Result, Scalar, invalid, unsupported};
use std::num::NonZero;

/// The most threads that a front end gives one run.
pub const MAX_THREADS: usize = 1024;

/// One thread for each core that the process may use.
pub fn default_threads() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS)
}

/// Refuses a count of threads outside 1 to [`MAX_THREADS`].
pub fn check_threads(threads: i64) -> Result<usize> {
    let count = usize::try_from(threads).ok().filter(|count| (1..=MAX_THREADS).contains(count));
    count.ok_or_else(|| invalid!("a run takes 1 to {MAX_THREADS} threads, not {threads}"))
}

/// The bytes in a size such as `512m`, `1.5GB` or `2GiB`. Every unit is a power of 1,024.
pub fn parse_size(text: &str) -> Result<usize> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text).ok();
    let bytes = bytes.and_then(|bytes| usize::try_from(bytes).ok());
    bytes.ok_or_else(|| invalid!("{text:?} is not a size such as 512m or 4g"))
}

/// A value of `data_type` from its text, exactly or not at all. Dates and timestamps are in
/// ISO 8601 form, and a binary value is the bytes of the text.
pub fn parse_value(text: &str, data_type: DataType) -> Result<Scalar> {
    let word = text.trim();
    let (value, example) = match data_type {
        DataType::String | DataType::Binary => return Ok(Scalar::Bytes(text.into())),
        _ if data_type.is_nested() => return Err(unsupported!("a value of {data_type} as text")),
        DataType::Boolean => {
            let truth = word.to_lowercase().parse::<bool>();
            (truth.ok().map(|truth| Scalar::Int(truth.into())), ", such as true or false")
        }
        DataType::Float32 => (float(word, word.parse::<f32>().ok().map(f64::from)), ""),
        DataType::Float64 => (float(word, word.parse().ok()), ""),
        _ => {
            let example = match data_type {
                DataType::Date => ", such as 1998-09-02",
                DataType::Timestamp => ", such as 1998-09-02T10:30:00+02:00",
                DataType::TimestampNtz => ", such as 1998-09-02T10:30:00",
                _ => "",
            };
            (data_type.parse_exact(word).map(Scalar::Int), example)
        }
    };
    value.ok_or_else(|| invalid!("{text:?} is not a value of {data_type}{example}"))
}

/// Rust reads a number that is too large as infinity.
fn float(word: &str, parsed: Option<f64>) -> Option<Scalar> {
    let has_digits = word.contains(|letter: char| letter.is_ascii_digit());
    parsed.filter(|value| value.is_finite() || !has_digits).map(Scalar::Float)
}
