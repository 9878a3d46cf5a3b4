//! The native half of `dev.fusion.api.CacheEncoder`: rows in, and out come columns in the form
//! that [`super::cached`] describes.

use super::cached::{BITS, DICTIONARY, INT_DELTAS, LONG_DELTAS, PLAIN, RUNS, WHOLE};
use super::rows::Rows;
use crate::arrays::first_bytes;
use crate::errors::entry;
use crate::wire::malformed;
use foldhash::HashMap;
use fusion::Result;
use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass};
use jni::sys::{jboolean, jint};
use std::hash::Hash;

/// Spark reads a code as a signed short.
const MOST_ENTRIES: usize = i16::MAX as usize;

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_encodeForCache<'local>(
    mut env: EnvUnowned<'local>,
    _: JClass,
    rows: JByteArray,
    length: jint,
    kinds: JByteArray,
    compress: jboolean,
) -> JByteArray<'local> {
    entry(&mut env, |env| {
        let bytes = first_bytes(env, &rows, length)?;
        let kinds = env.convert_byte_array(&kinds)?;
        let (rows, mut to) = (Rows::new(&bytes, kinds.len())?, Vec::with_capacity(bytes.len()));
        for (field, &kind) in kinds.iter().enumerate() {
            let start = to.len();
            put_count(&mut to, 0);
            column(&rows, field, kind, compress, &mut to)?;
            let length = (to.len() - start - 4) as u32;
            to[start..start + 4].copy_from_slice(&length.to_le_bytes());
        }
        Ok(env.byte_array_from_slice(&to)?)
    })
}

fn put_count(to: &mut Vec<u8>, count: usize) {
    to.extend((count as u32).to_le_bytes());
}

/// `kind` is the ordinal of a `CacheEncoder.Kind`.
fn column(rows: &Rows, field: usize, kind: u8, compress: bool, to: &mut Vec<u8>) -> Result<()> {
    let validity = rows.validity(field).unwrap_or_default();
    let nulls = (0..validity.len()).filter(|&row| validity[row] == 0);
    put_count(to, nulls.clone().count());
    nulls.for_each(|row| put_count(to, row));

    let pieces = || rows.pieces(field).filter_map(Result::transpose).collect::<Result<Vec<_>>>();
    let allowed = |schemes: &'static [u32]| if compress { schemes } else { &[] };
    match kind {
        0 => smallest(&numbers::<1>(rows, field), allowed(&[RUNS, BITS]), to),
        1 => smallest(&numbers::<1>(rows, field), allowed(&[RUNS]), to),
        2 => smallest(&numbers::<2>(rows, field), allowed(&[RUNS]), to),
        3 => smallest(&numbers::<4>(rows, field), allowed(&[RUNS, INT_DELTAS, DICTIONARY]), to),
        4 => smallest(&numbers::<8>(rows, field), allowed(&[RUNS, LONG_DELTAS, DICTIONARY]), to),
        5 => smallest(&numbers::<4>(rows, field), &[], to),
        6 => smallest(&numbers::<8>(rows, field), &[], to),
        7 => smallest(&pieces()?, allowed(&[RUNS, DICTIONARY]), to),
        8 => pieces()?.into_iter().for_each(|piece| piece.put(to)),
        _ => return Err(malformed()),
    }
    Ok(())
}

trait Value: Copy + Eq + Hash {
    fn size(self) -> usize;

    fn put(self, to: &mut Vec<u8>);

    /// A number's value. No scheme asks a string for it.
    fn number(self) -> i64 {
        0
    }
}

impl Value for &[u8] {
    fn size(self) -> usize {
        4 + self.len()
    }

    fn put(self, to: &mut Vec<u8>) {
        put_count(to, self.len());
        to.extend(self);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Number<const WIDTH: usize>(i64);

impl<const WIDTH: usize> Value for Number<WIDTH> {
    fn size(self) -> usize {
        WIDTH
    }

    fn put(self, to: &mut Vec<u8>) {
        to.extend(&self.0.to_le_bytes()[..WIDTH]);
    }

    fn number(self) -> i64 {
        self.0
    }
}

fn numbers<const WIDTH: usize>(rows: &Rows, field: usize) -> Vec<Number<WIDTH>> {
    let unused = 64 - 8 * WIDTH;
    rows.words(field).flatten().map(|word| Number(word << unused >> unused)).collect()
}

/// Writes the values in the scheme that takes least, if that saves a fifth as Spark demands.
fn smallest<T: Value>(values: &[T], schemes: &[u32], to: &mut Vec<u8>) {
    let plain: usize = values.iter().map(|value| value.size()).sum();
    let mut best: Option<(u32, Vec<u8>)> = None;
    for &scheme in schemes {
        let limit = best.as_ref().map_or(plain / 5 * 4, |(_, bytes)| bytes.len());
        let bytes = encode(values, scheme, limit).filter(|bytes| bytes.len() < limit);
        best = bytes.map(|bytes| (scheme, bytes)).or(best);
    }
    to.extend(best.as_ref().map_or(PLAIN, |(scheme, _)| *scheme).to_le_bytes());
    match best {
        Some((_, bytes)) => to.extend(bytes),
        None => values.iter().for_each(|value| value.put(to)),
    }
}

/// It may give up once it is sure to take `limit` bytes.
fn encode<T: Value>(values: &[T], scheme: u32, limit: usize) -> Option<Vec<u8>> {
    let mut to = Vec::new();
    match scheme {
        RUNS => {
            for run in values.chunk_by(T::eq) {
                run[0].put(&mut to);
                put_count(&mut to, run.len());
                (to.len() < limit).then_some(())?;
            }
        }
        DICTIONARY => {
            let room = limit.checked_sub(2 * values.len())?;
            let (mut known, mut codes) = (HashMap::default(), Vec::with_capacity(values.len()));
            put_count(&mut to, 0);
            for &value in values {
                let next = known.len() as u16;
                codes.push(*known.entry(value).or_insert_with(|| {
                    value.put(&mut to);
                    next
                }));
                (to.len() < room && known.len() <= MOST_ENTRIES).then_some(())?;
            }
            to[..4].copy_from_slice(&(known.len() as u32).to_le_bytes());
            to.extend(codes.into_iter().flat_map(u16::to_le_bytes));
        }
        BITS => {
            put_count(&mut to, values.len());
            let add = |bits: u64, value: &T| bits << 1 | u64::from(value.number() != 0);
            to.extend(values.chunks(64).flat_map(|own| own.iter().rfold(0, add).to_le_bytes()));
        }
        _ => {
            let mut last = None;
            for &value in values {
                let delta =
                    last.replace(value.number()).and_then(|l| value.number().checked_sub(l));
                let delta = delta.and_then(|delta| i8::try_from(delta).ok()).unwrap_or(WHOLE);
                to.push(delta as u8);
                if delta == WHOLE {
                    value.put(&mut to);
                }
            }
        }
    }
    Some(to)
}
