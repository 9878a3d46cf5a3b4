//! Tells the binary form of a plan from its JSON form.

use crate::{from_bytes, from_json};
use fusion_core::{Query, Result, invalid};

/// Reads a Substrait plan in protobuf's binary form or in its JSON form, whichever it is in.
pub fn read_plan(plan: &[u8]) -> Result<Query> {
    let utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = units.as_chunks().0.iter().copied().map(unit).collect();
        from_json(&String::from_utf16(&units).map_err(|why| invalid!("the plan: {why}"))?)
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
        Some(b'{') if plan[0] != b'\n' || is_text() => from_json(
            str::from_utf8(plan).map_err(|why| invalid!("the plan's JSON is not UTF-8: {why}"))?,
        ),
        _ if is_text() => Err(invalid!(
            "the plan is text, but no JSON object: Fusion runs Substrait plans and reads no SQL"
        )),
        _ => from_bytes(plan),
    }
}
