//! Letter case, by the full mappings of Unicode 16 for no particular language, as Spark 4.1 has it.
//! Later versions of Spark follow Unicode 17.

use super::characters::of_one_string;
use super::entry::is_ascii;
use super::{Body, Definition, Kernel};

pub(super) const FUNCTIONS: &[Definition] = &[
    of_one_string("upper", "A string in upper case, by Unicode 16.", |_| {
        Body::infallible(|_, _| Ok(kernel(u8::to_ascii_uppercase, upper)))
    }),
    of_one_string("lower", "A string in lower case, by Unicode 16.", |_| {
        Body::infallible(|_, _| Ok(kernel(u8::to_ascii_lowercase, lower)))
    }),
    of_one_string("upper_unicode_17", "A string in upper case, by Unicode 17.", |_| {
        Body::infallible(|_, _| Ok(kernel(u8::to_ascii_uppercase, str::to_uppercase)))
    }),
    of_one_string("lower_unicode_17", "A string in lower case, by Unicode 17.", |_| {
        Body::infallible(|_, _| Ok(kernel(u8::to_ascii_lowercase, str::to_lowercase)))
    }),
];

fn kernel(ascii: impl Fn(&u8) -> u8 + Send + Sync + 'static, any: fn(&str) -> String) -> Kernel {
    Box::new(move |batch| {
        let text = batch.args[0].texts();
        batch.write(|row, out| {
            match text(row).bytes() {
                bytes if is_ascii(bytes) => out.extend(bytes.iter().map(&ascii)),
                bytes => *out = any(&String::from_utf8_lossy(bytes)).into_bytes(),
            }
            None
        })
    })
}

/// For a character that Unicode 17, which Rust follows, has given a case or a new place within
/// words: one that is what it was in Unicode 16. None of them had another case then.
fn stand_in(character: char) -> Option<char> {
    const LETTER: &[u32] = &[0x295, 0xa7d3, 0xa7d5];
    #[rustfmt::skip]
    const UNASSIGNED: &[(u32, u32)] = &[
        (0x1acf, 0x1add), (0x1ae0, 0x1aeb), (0xa7ce, 0xa7cf), (0xa7d2, 0xa7d2),
        (0xa7d4, 0xa7d4), (0xa7f1, 0xa7f1), (0x10ec5, 0x10ec5), (0x10efa, 0x10efb),
        (0x11b60, 0x11b60), (0x11b62, 0x11b64), (0x11b66, 0x11b66), (0x11dd9, 0x11dd9),
        (0x16ea0, 0x16eb8), (0x16ebb, 0x16ed3), (0x16ff2, 0x16ff3), (0x1e6e3, 0x1e6e3),
        (0x1e6e6, 0x1e6e6), (0x1e6ee, 0x1e6ef), (0x1e6f5, 0x1e6f5), (0x1e6ff, 0x1e6ff),
    ];
    let code = u32::from(character);
    match LETTER.contains(&code) {
        true => Some('a'),
        false if code < UNASSIGNED[0].0 => None,
        false => UNASSIGNED.iter().any(|run| (run.0..=run.1).contains(&code)).then_some(' '),
    }
}

fn upper(text: &str) -> String {
    let mut changed = String::with_capacity(text.len());
    for character in text.chars() {
        match stand_in(character) {
            Some(_) => changed.push(character),
            None => changed.extend(character.to_uppercase()),
        }
    }
    changed
}

fn lower(text: &str) -> String {
    // A sigma depends on its neighbours, so the text is converted whole and the stand-ins undone.
    let known: String = text.chars().map(|own| stand_in(own).unwrap_or(own)).collect();
    let (known, mut changed) = (known.to_lowercase(), String::with_capacity(text.len()));
    let mut lowered = known.chars();
    for character in text.chars() {
        match stand_in(character) {
            Some(_) => changed.extend(lowered.next().map(|_| character)),
            None => changed.extend(lowered.by_ref().take(character.to_lowercase().len())),
        }
    }
    changed
}
