//! The types and literals of the specification's test files, as JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime};
use serde_json::{Value, json};

/// Splits at each `separator` that is outside quotes and brackets, and trims the parts.
pub fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth, mut quoted) = (Vec::new(), 0, 0, false);
    for (at, character) in text.char_indices() {
        match character {
            '\'' => quoted = !quoted,
            _ if quoted => {}
            '(' | '[' | '<' => depth += 1,
            ')' | ']' | '>' => depth -= 1,
            _ if depth == 0 && at >= start && text[at..].starts_with(separator) => {
                parts.push(text[start..at].trim());
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(text[start..].trim());
    parts
}

/// The name and the parameters of a type such as `dec?<38, 2>`.
fn parts(of: &str) -> (&str, Vec<&str>) {
    let (name, parameters) = of.split_once('<').unwrap_or((of, ""));
    let parameters = parameters.split([',', '>', '?']).map(str::trim);
    (name.trim_end_matches('?'), parameters.filter(|own| !own.is_empty()).collect())
}

pub fn type_named(of: &str) -> Value {
    let (name, parameters) = parts(of);
    let first = parameters.first();
    match name {
        "str" => json!({"string": {}}),
        "vchar" => json!({"varchar": {"length": first}}),
        "fchar" => json!({"fixedChar": {"length": first}}),
        "dec" => {
            json!({"decimal": {"precision": first.unwrap_or(&"38"), "scale": parameters.get(1)}})
        }
        "pts" => json!({"precisionTimestamp": {"precision": first}}),
        "ptstz" => json!({"precisionTimestampTz": {"precision": first}}),
        "pt" => json!({"precisionTime": {"precision": first}}),
        "iday" => json!({"intervalDay": {}}),
        "iyear" => json!({"intervalYear": {}}),
        "list" => json!({"list": {"type": type_named(parameters[0])}}),
        same => json!({same: {}}),
    }
}

pub fn literal(value: &str, of: &str) -> Value {
    let (name, parameters) = parts(of);
    let text = value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    let time = |micros: i64| json!({"precision": 6, "value": micros});
    match name {
        _ if value.eq_ignore_ascii_case("null") => json!({"null": type_named(of)}),
        "bool" => json!({"boolean": value == "true"}),
        "str" => json!({"string": text}),
        "fchar" => json!({"fixedChar": text}),
        "vchar" => json!({"varChar": {"value": text, "length": parameters[0]}}),
        "dec" => {
            let mut decimal = type_named(of);
            let digits = digits(value, parameters.get(1).map_or(0, |scale| scale.parse().unwrap()));
            decimal["decimal"]["value"] = BASE64_STANDARD.encode(digits.to_le_bytes()).into();
            decimal
        }
        "date" => json!({"date": value.parse::<NaiveDate>().unwrap().to_epoch_days()}),
        "pts" => {
            json!({"precisionTimestamp": time(value.parse::<NaiveDateTime>().unwrap().and_utc().timestamp_micros())})
        }
        "ptstz" => {
            json!({"precisionTimestampTz": time(value.parse::<DateTime<FixedOffset>>().unwrap().timestamp_micros())})
        }
        "pt" => json!({"precisionTime": {}}),
        "iyear" => {
            json!({"intervalYearToMonth": {"years": count(value, 'Y'), "months": count(value, 'M')}})
        }
        "iday" => {
            let seconds = 3600 * count(value, 'H') + 60 * count(value, 'M') + count(value, 'S');
            json!({"intervalDayToSecond": {"days": count(value, 'D'), "seconds": seconds}})
        }
        number => json!({number: value}),
    }
}

/// The number before `unit` in a duration such as `P1DT10H`.
fn count(duration: &str, unit: char) -> i64 {
    let before = duration.split_once(unit).map_or("0", |(before, _)| before);
    before.rsplit(char::is_alphabetic).next().unwrap().parse().unwrap()
}

/// A number such as `-1.5e+10`, times `10^scale`.
fn digits(number: &str, scale: i32) -> i128 {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
    let digits: i128 = mantissa.replace('.', "").parse().unwrap();
    match scale + exponent.parse::<i32>().unwrap() - places {
        up @ 0.. => digits * 10i128.pow(up as u32),
        down => digits / 10i128.pow(down.unsigned_abs()),
    }
}
