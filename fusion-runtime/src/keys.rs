//! Packs, hashes and compares the keys of hash tables.

use crate::{Column, for_width, kernels};
use fusion_core::layout::KeyLayout;
use fusion_core::{Heap, View};
use std::hash::BuildHasher;
use std::hint::select_unpredictable;

/// The keys of a batch, a row after another.
pub(crate) struct Keys {
    pub words: Vec<u64>,
    pub hashes: Vec<u32>,
    /// Keeps long strings alive.
    _columns: Vec<Column>,
}

impl Keys {
    /// Packs keys whose hashes are known.
    pub fn with_hashes(layout: &KeyLayout, given: &[Column], hashes: Vec<u32>) -> Keys {
        let keys = Keys::unhashed(layout, given, hashes.len());
        Keys { hashes, ..keys }
    }

    fn unhashed(layout: &KeyLayout, given: &[Column], rows: usize) -> Keys {
        let columns: Vec<Column> = given.iter().map(Column::flatten).collect();
        let mut words = vec![0u64; rows * layout.words];
        let (bytes, stride): (&mut [u8], _) =
            (bytemuck::cast_slice_mut(&mut words), layout.words * 8);
        for (part, column) in layout.parts.iter().zip(&columns) {
            for_width!(part.data_type.width(), T => match column.validity() {
                Some(validity) => scatter(&kernels::or_else::<T>(column.values(), validity, 0), bytes, stride, part.offset),
                None => scatter::<T>(column.values(), bytes, stride, part.offset),
            });
            // A byte that is 1 for NULL costs nothing where there is none.
            if let (Some(offset), Some(validity)) = (part.null, column.validity()) {
                scatter(
                    &kernels::collect(validity.iter().map(|valid| valid ^ 1)),
                    bytes,
                    stride,
                    offset,
                );
            }
        }
        Keys { words, hashes: Vec::new(), _columns: columns }
    }

    pub fn pack(layout: &KeyLayout, given: &[Column], rows: usize) -> Keys {
        let Keys { words, _columns: columns, .. } = Keys::unhashed(layout, given, rows);
        let hashes = match (layout.words, layout.strings) {
            (0, _) => vec![0; rows],
            (1, 0) => hash_all::<1>(words.as_chunks().0),
            (2, 0) => hash_all::<2>(words.as_chunks().0),
            (width, strings) => {
                let mut states = vec![0; rows];
                for (own, flat) in
                    given.iter().zip(&columns).filter(|(own, _)| own.data_type().is_view())
                {
                    let hashes =
                        own.entry_hashes(string_hashes).unwrap_or_else(|| string_hashes(flat));
                    let valid =
                        flat.validity().map(|validity| kernels::or_else(&hashes, validity, 0));
                    mix_all(&mut states, &valid.unwrap_or(hashes), 1);
                }
                (2 * strings..width)
                    .for_each(|word| mix_all(&mut states, &words[word.min(words.len())..], width));
                kernels::collect(states.iter().map(|state| (state >> 32) as u32))
            }
        };
        Keys { words, hashes, _columns: columns }
    }
}

fn scatter<T: bytemuck::Pod>(values: &[T], records: &mut [u8], stride: usize, offset: usize) {
    assert!(offset + size_of::<T>() <= stride && values.len() * stride <= records.len());
    for (row, &value) in values.iter().enumerate() {
        // SAFETY: just checked.
        unsafe {
            records.as_mut_ptr().add(row * stride + offset).cast::<T>().write_unaligned(value)
        };
    }
}

#[inline(always)]
fn mix(state: u64, word: u64) -> u64 {
    let spread = (state ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (spread ^ (spread >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93)
}

/// The hash of a key of one or two words and no string.
#[inline(always)]
pub(crate) fn hash(key: &[u64]) -> u32 {
    (key.iter().fold(0, |state, &word| mix(state, word)) >> 32) as u32
}

/// # Safety
/// The view's bytes are alive.
#[inline(always)]
unsafe fn string_hash(view: &View) -> u64 {
    let [head, tail]: [u64; 2] = bytemuck::cast(*view);
    // SAFETY: the caller's contract.
    let long = || foldhash::fast::FixedState::default().hash_one(unsafe { view.bytes() });
    mix(mix(0, head), if view.is_inline() { tail } else { long() })
}

/// The hash of each string of a flat column. That of the empty string is 0.
fn string_hashes(column: &Column) -> Vec<u64> {
    // SAFETY: the column keeps its strings alive.
    kernels::collect(column.values().iter().map(|view| unsafe { string_hash(view) }))
}

crate::simd! {
    /// Mixes in every `stride`th word.
    fn mix_all(states: &mut [u64], words: &[u64], stride: usize) {
        match stride {
            1 => states.iter_mut().zip(words).for_each(|(state, &word)| *state = mix(*state, word)),
            _ => states.iter_mut().zip(words.iter().step_by(stride)).for_each(|(state, &word)| *state = mix(*state, word)),
        }
    }

    fn hash_all[const WORDS: usize](keys: &[[u64; WORDS]]) -> Vec<u32> {
        kernels::collect(keys.iter().map(|key| hash(key)))
    }
}

#[inline(always)]
fn view_at(key: &[u64], string: usize) -> View {
    bytemuck::cast([key[2 * string], key[2 * string + 1]])
}

/// Whether two keys are equal, whose first `strings` pairs of words are views.
///
/// # Safety
/// Their bytes are alive.
#[inline(always)]
pub(crate) unsafe fn equal(a: &[u64], b: &[u64], strings: usize) -> bool {
    let rest = a[2 * strings..]
        .iter()
        .zip(&b[2 * strings..])
        .fold(0, |differences, (a, b)| differences | (a ^ b));
    for string in 0..strings {
        // SAFETY: the caller's contract.
        if !unsafe { view_at(a, string).equals(&view_at(b, string)) } {
            return false;
        }
    }
    rest == 0
}

/// Asks for the start of each of a key's long strings, and for their second cache line.
#[inline(always)]
pub(crate) fn prefetch_strings(key: &[u64], strings: usize) {
    for string in 0..strings {
        let view = view_at(key, string);
        let own = key.as_ptr().cast::<u8>();
        let start = select_unpredictable(
            view.is_inline(),
            own,
            std::ptr::without_provenance(key[2 * string + 1] as usize),
        );
        kernels::prefetch(start);
        kernels::prefetch(start.wrapping_add(view.len().min(64)));
    }
}

/// Copies a key's long strings into `heap`, and points it there.
///
/// # Safety
/// As for [`equal`].
#[inline(always)]
pub(crate) unsafe fn keep_strings(key: &mut [u64], strings: usize, heap: &mut Heap) {
    for string in 0..strings {
        let view = view_at(key, string);
        if !view.is_inline() {
            // SAFETY: the caller's contract.
            let kept: [u64; 2] = bytemuck::cast(heap.keep(unsafe { view.bytes() }));
            key[2 * string + 1] = kept[1];
        }
    }
}

/// Evaluates `$body` with the words and strings of a layout's keys as constants where they are few,
/// so that comparing keys is straight-line code.
macro_rules! for_key_shape {
    ($layout:expr, |$words:ident, $strings:ident| $body:expr) => {
        for_key_shape!($layout, |$words, $strings| $body; (1, 0), (2, 0), (2, 1), (3, 1))
    };
    ($layout:expr, |$words:ident, $strings:ident| $body:expr; $(($w:literal, $s:literal)),+) => {
        match ($layout.words, $layout.strings) {
            $(($w, $s) => {
                let ($words, $strings) = ($w, $s);
                $body
            })+
            ($words, $strings) => $body,
        }
    };
}
pub(crate) use for_key_shape;
