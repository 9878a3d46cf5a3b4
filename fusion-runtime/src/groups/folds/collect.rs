//! Collects the values of each group, all or only the distinct ones, into an array.
//!
//! A value is handled as its stored bytes, of which there are `WIDTH`, or any number if that is 0.

use super::objects::{Kind, allocated};
use super::scala_set::{self, TableSize};
use crate::Column;
use fusion_core::DataType;
use fusion_core::packed::{self, Form, Value};
use std::hash::BuildHasher;

/// Spark's buffer is a row whose one field is the array. This is what precedes that.
const ROW_HEADER: usize = 16;
/// A set of at most this many values has no buckets.
const MOST_SCANNED: usize = 8;

/// What a column of arrays, or of Spark's buffers of them, is made of.
#[derive(Clone, Copy)]
pub(super) struct Lists<const WIDTH: usize> {
    pub element: DataType,
    pub column: DataType,
}

pub(super) struct Sets<const WIDTH: usize>(pub Lists<WIDTH>);

/// Values in the order in which they came. Each follows its length, unless they have one width.
#[derive(Default)]
pub(super) struct List<const WIDTH: usize> {
    stored: Vec<u8>,
    len: usize,
}

#[derive(Default)]
pub(super) struct Set<const WIDTH: usize> {
    list: List<WIDTH>,
    /// 0, or one more than the place of a value in the list.
    buckets: Vec<u32>,
    in_spark: TableSize,
}

impl<const WIDTH: usize> List<WIDTH> {
    /// A list that is too long to be written stops growing, so its places fit 32 bits.
    #[inline(always)]
    fn push(&mut self, value: &[u8]) {
        if self.stored.len() <= i32::MAX as usize {
            if WIDTH == 0 {
                self.stored.extend_from_slice(&(value.len() as u32).to_le_bytes());
            }
            self.stored.extend_from_slice(if WIDTH == 0 { value } else { &value[..WIDTH] });
            self.len += 1;
        }
    }

    #[inline(always)]
    fn at(&self, place: usize) -> &[u8] {
        if WIDTH > 0 {
            return &self.stored[place..][..WIDTH];
        }
        let length: u32 = bytemuck::pod_read_unaligned(&self.stored[place..][..4]);
        &self.stored[place + 4..][..length as usize]
    }

    /// Each value, with its place.
    #[inline(always)]
    fn iter(&self) -> impl ExactSizeIterator<Item = (usize, &[u8])> {
        let mut next = 0;
        (0..self.len).map(move |_| {
            let (place, value) = (next, self.at(next));
            next += if WIDTH == 0 { 4 + value.len() } else { WIDTH };
            (place, value)
        })
    }
}

impl<const WIDTH: usize> Lists<WIDTH> {
    fn reader<'a>(&self, values: &'a Column) -> impl Fn(usize) -> &'a [u8] + use<'a, WIDTH> {
        let data = values.data().as_slice();
        move |row| if WIDTH == 0 { values.bytes(row) } else { &data[row * WIDTH..][..WIDTH] }
    }

    /// Gives `take` each value of an array or a buffer, unless it is damaged, and tells how many.
    #[inline(always)]
    fn unpack(&self, bytes: &[u8], of: DataType, mut take: impl FnMut(&[u8])) -> Option<usize> {
        let array = bytes.get(if of == DataType::Binary { ROW_HEADER } else { 0 }..)?;
        let len = u32::try_from(u64::from_le_bytes(*array.first_chunk()?)).ok()? as usize;
        let slot = if WIDTH == 0 { 8 } else { WIDTH.min(8) };
        for own in array.get(8 + len.div_ceil(64) * 8..)?.get(..len * slot)?.chunks_exact(slot) {
            if slot == WIDTH {
                take(own);
                continue;
            }
            let [size, start]: [u32; 2] = bytemuck::pod_read_unaligned(own);
            let pointed = array.get(start as usize..)?.get(..size as usize)?;
            if WIDTH == 0 {
                take(pointed);
            } else {
                let sign = i128::from(*pointed.first()? as i8 >> 7);
                let wide = pointed.iter().fold(sign, |all, &byte| all << 8 | i128::from(byte));
                take(&wide.to_le_bytes());
            }
        }
        Some(len)
    }

    /// Appends what `array` does, in a row if the column is of buffers.
    fn pack(&self, out: &mut Vec<u8>, array: impl FnOnce(&mut Vec<u8>)) {
        if self.column != DataType::Binary {
            return array(out);
        }
        let start = out.len() + ROW_HEADER;
        out.resize(start, 0);
        array(out);
        let place = (ROW_HEADER as u64) << 32 | (out.len() - start) as u64;
        out[start - 8..start].copy_from_slice(&place.to_le_bytes());
    }

    fn write_each<'a>(&self, out: &mut Vec<u8>, all: impl ExactSizeIterator<Item = &'a [u8]>) {
        let values = all.map(|stored| Some(Self::value(stored)));
        self.pack(out, |out| packed::write_array(out, Form::of(self.element), values));
    }

    #[inline(always)]
    fn value(stored: &[u8]) -> Value<'_> {
        if WIDTH == 0 {
            return Value::Bytes(stored);
        }
        let mut bits = [0; 16];
        bits[16 - WIDTH..].copy_from_slice(stored);
        Value::Number(i128::from_le_bytes(bits) >> (128 - 8 * WIDTH.max(1)))
    }
}

impl<const WIDTH: usize> Kind for Lists<WIDTH> {
    type Object = List<WIDTH>;

    fn column_type(&self) -> DataType {
        self.column
    }

    fn adder(&self, values: &Column) -> impl FnMut(&mut List<WIDTH>, usize) {
        let value = self.reader(values);
        move |list, row| list.push(value(row))
    }

    fn merge(&self, list: &mut List<WIDTH>, bytes: &[u8], of: DataType) -> Option<()> {
        list.stored.reserve(bytes.len().saturating_sub(ROW_HEADER));
        self.unpack(bytes, of, |value| list.push(value)).map(drop)
    }

    fn write(&self, list: &List<WIDTH>, out: &mut Vec<u8>) {
        match Form::of(self.element) {
            form if form.is_plain() => self.pack(out, |out| {
                packed::write_numbers(out, form, &list.stored, list.stored.len() / form.slot())
            }),
            _ => self.write_each(out, list.iter().map(|(_, value)| value)),
        }
    }

    fn bytes(list: &List<WIDTH>) -> usize {
        allocated(&list.stored)
    }

    fn written(list: &List<WIDTH>) -> usize {
        let slots = if WIDTH == 0 || WIDTH > 8 { 12 * list.len } else { 0 };
        2 * ROW_HEADER + 8 + list.len / 8 + slots + list.stored.len()
    }

    fn next_place(list: &List<WIDTH>) -> *const u8 {
        list.stored.as_ptr_range().end.wrapping_sub(1)
    }
}

impl<const WIDTH: usize> Sets<WIDTH> {
    /// What tells a value from others. As in Scala, the two zeros are one, and no two NaNs are.
    #[inline(always)]
    fn identity<'a>(&self, value: &'a [u8]) -> Option<&'a [u8]> {
        let float: f64 = match (WIDTH, self.0.element) {
            (4, DataType::Float32) => bytemuck::pod_read_unaligned::<f32>(value).into(),
            (8, DataType::Float64) => bytemuck::pod_read_unaligned(value),
            (0, _) => return Some(value),
            _ => return Some(&value[..WIDTH]),
        };
        (!float.is_nan()).then_some(if float == 0.0 { &[0; 8][..WIDTH] } else { &value[..WIDTH] })
    }

    /// The empty bucket where a value belongs, unless the set has it.
    #[inline(always)]
    fn vacancy(&self, set: &Set<WIDTH>, identity: &[u8]) -> Option<usize> {
        let last = set.buckets.len() - 1;
        let mut at = foldhash::fast::FixedState::default().hash_one(identity) as usize & last;
        while let Some(place) = set.buckets[at].checked_sub(1) {
            if self.identity(set.list.at(place as usize)) == Some(identity) {
                return None;
            }
            at = (at + 1) & last;
        }
        Some(at)
    }

    #[inline(always)]
    fn insert(&self, set: &mut Set<WIDTH>, value: &[u8]) {
        let Some(identity) = self.identity(value) else { return set.list.push(value) };
        if set.list.len < MOST_SCANNED {
            if set.list.iter().all(|(_, own)| self.identity(own) != Some(identity)) {
                set.list.push(value);
            }
            return;
        }
        if 2 * set.list.len >= set.buckets.len() {
            self.rehash(set);
        }
        let place = set.list.stored.len();
        if let Some(at) = self.vacancy(set, identity).filter(|_| place <= i32::MAX as usize) {
            set.buckets[at] = place as u32 + 1;
            set.list.push(value);
        }
    }

    #[cold]
    fn rehash(&self, set: &mut Set<WIDTH>) {
        set.buckets = vec![0; (4 * set.list.len).next_power_of_two()];
        for (place, value) in set.list.iter() {
            if let Some(at) = self.identity(value).and_then(|own| self.vacancy(set, own)) {
                set.buckets[at] = place as u32 + 1;
            }
        }
    }
}

impl<const WIDTH: usize> Kind for Sets<WIDTH> {
    type Object = Set<WIDTH>;

    fn column_type(&self) -> DataType {
        self.0.column
    }

    fn adder(&self, values: &Column) -> impl FnMut(&mut Set<WIDTH>, usize) {
        let value = self.0.reader(values);
        move |set, row| {
            set.in_spark.before_adding(set.list.len);
            self.insert(set, value(row));
        }
    }

    fn merge(&self, set: &mut Set<WIDTH>, bytes: &[u8], of: DataType) -> Option<()> {
        let added = self.0.unpack(bytes, of, |value| self.insert(set, value))?;
        set.in_spark.for_merging(added);
        Some(())
    }

    fn write(&self, set: &Set<WIDTH>, out: &mut Vec<u8>) {
        let placed = set.list.iter().map(|(place, value)| {
            let hash = scala_set::hash(Lists::<WIDTH>::value(value), self.0.element);
            (set.in_spark.rank(hash), place as u32)
        });
        let mut order: Vec<_> = placed.collect();
        order.sort_unstable();
        self.0.write_each(out, order.iter().map(|&(_, place)| set.list.at(place as usize)));
    }

    fn bytes(set: &Set<WIDTH>) -> usize {
        allocated(&set.list.stored) + allocated(&set.buckets)
    }

    fn written(set: &Set<WIDTH>) -> usize {
        Lists::written(&set.list)
    }

    fn next_place(set: &Set<WIDTH>) -> *const u8 {
        Lists::next_place(&set.list)
    }
}
