//! Packs columns into a nested one, and takes one apart.

use crate::{Column, Owner, for_width, kernels};
use arrow_buffer::Buffer;
use fusion_core::functions::Argument;
use fusion_core::packed::{self, Array, Form, Value, write_array, write_numbers};
use fusion_core::{DataType, Result, View, unsupported};
use std::{ops::Range, sync::Arc};

/// A flat column, ready to be read a value at a time.
#[derive(Clone, Copy)]
struct Cells<'a> {
    data: &'a [u8],
    validity: Option<&'a [u8]>,
    form: Form,
}

impl<'a> Cells<'a> {
    fn of(flat: &'a Column) -> Self {
        assert!(flat.dictionary().is_none(), "not a flat column");
        Cells { data: flat.data(), validity: flat.validity(), form: Form::of(flat.data_type()) }
    }

    #[inline(always)]
    fn get(self, row: usize) -> Option<Value<'a>> {
        // SAFETY: the column keeps its strings alive, and `form` is that of its type.
        unsafe { Argument::new(self.data, self.validity, false).value_unchecked(row, self.form) }
    }

    /// Appends some rows as an array.
    #[inline(always)]
    fn write(self, out: &mut Vec<u8>, rows: Range<usize>) {
        let (form, width) = (self.form, self.form.slot());
        let is_whole = || self.validity.is_none_or(|own| !own[rows.clone()].contains(&0));
        match form {
            // With the form a constant, the loop has no branch on it.
            Form::Bytes => {
                let texts = Cells { form: Form::Bytes, ..self };
                write_array(
                    out,
                    Form::Bytes,
                    rows.map(
                        #[inline(always)]
                        |row| texts.get(row),
                    ),
                )
            }
            _ if form.is_plain() && is_whole() => {
                write_numbers(out, form, &self.data[rows.start * width..], rows.len())
            }
            _ => write_array(out, form, rows.map(|row| self.get(row))),
        }
    }
}

impl Column {
    /// A column of what `write` appends for each row. `parts` tell about how much that will be.
    fn packed(
        data_type: DataType,
        rows: usize,
        parts: &[Column],
        mut write: impl FnMut(usize, &mut Vec<u8>),
    ) -> Result<Column> {
        let size =
            |part: &Column| part.len() * part.data_type().width().max(8) + part.string_bytes();
        let mut bytes = Vec::with_capacity(24 * rows + parts.iter().map(size).sum::<usize>());
        let mut ends = vec![0; rows + 1];
        for row in 0..rows {
            write(row, &mut bytes);
            ends[row + 1] = bytes.len();
        }
        if bytes.len() > i32::MAX as usize
            && ends.windows(2).any(|own| own[1] - own[0] > i32::MAX as usize)
        {
            return Err(unsupported!("a nested value of 2 GiB or more"));
        }
        let views = kernels::collect(ends.windows(2).map(|own| View::new(&bytes[own[0]..own[1]])));
        // SAFETY: the views point into `bytes`, whose contents stay where they are.
        Ok(unsafe { Column::from_views(data_type, views, Some(Arc::new(bytes))) })
    }

    /// Arrays, of which each has the `elements` between two neighbouring `offsets`.
    pub fn arrays(offsets: &[usize], elements: &Column) -> Result<Column> {
        let (of, flat) = (elements.data_type(), [elements.flatten()]);
        let cells = Cells::of(&flat[0]);
        Self::packed(DataType::array(of)?, offsets.len() - 1, &flat, |row, out| {
            cells.write(out, offsets[row]..offsets[row + 1])
        })
    }

    /// The same for maps.
    pub fn maps(offsets: &[usize], keys: &Column, values: &Column) -> Result<Column> {
        let of = DataType::map(keys.data_type(), values.data_type())?;
        let flat = [keys, values].map(Column::flatten);
        let cells = flat.each_ref().map(Cells::of);
        Self::packed(of, offsets.len() - 1, &flat, |row, out| {
            packed::write_map(out, |out, part| {
                cells[part].write(out, offsets[row]..offsets[row + 1])
            })
        })
    }

    /// Structs of these fields.
    pub fn structs(rows: usize, fields: &[Column]) -> Result<Column> {
        let of = DataType::structure(fields.iter().map(Column::data_type).collect())?;
        let flat: Vec<Column> = fields.iter().map(Column::flatten).collect();
        let cells: Vec<Cells> = flat.iter().map(Cells::of).collect();
        Self::packed(of, rows, &flat, |row, out| {
            packed::write_struct(
                out,
                cells.iter().map(
                    #[inline(always)]
                    |own| (own.form, own.get(row)),
                ),
            )
        })
    }

    /// The packed value in a row of a flat column, or no bytes for NULL.
    #[inline(always)]
    pub(crate) fn packed_at(&self, row: usize) -> &[u8] {
        assert!(self.data_type().is_view() && self.dictionary().is_none(), "not packed");
        Cells { data: self.data(), validity: self.validity(), form: Form::Bytes }
            .get(row)
            .map_or(&[], Value::bytes)
    }

    /// The part at `index` of a flat nested column: a struct's field, or all of an array's
    /// elements, a map's keys or its values, with their offsets.
    pub(crate) fn part(&self, index: usize) -> (Vec<usize>, Column) {
        let (of, mut offsets) = (self.data_type(), vec![0]);
        let mut part = Parts::new(self, of.parts()[index]);
        for packed in (0..self.len()).map(|row| self.packed_at(row)) {
            match of {
                DataType::Struct(_) if packed.is_empty() => part.push(None),
                DataType::Struct(_) => {
                    part.push(packed::field(packed, of.parts().len(), index, part.form))
                }
                DataType::Map(_) if !packed.is_empty() => {
                    part.extend(packed::entries(packed)[index], 0..usize::MAX)
                }
                _ => part.extend(packed, 0..usize::MAX),
            }
            offsets.push(part.len());
        }
        (offsets, part.finish())
    }
}

/// Collects values that lie within a nested column, without copying their strings.
pub(crate) struct Parts<'a> {
    data_type: DataType,
    form: Form,
    owner: Option<Owner>,
    values: Vec<u8>,
    len: usize,
    /// Ends at the last NULL.
    validity: Vec<u8>,
    _whole: &'a Column,
}

impl<'a> Parts<'a> {
    /// Whatever is added must lie in `whole`, which is flat.
    pub fn new(whole: &'a Column, data_type: DataType) -> Self {
        let (form, owner) = (Form::of(data_type), whole.owner().filter(|_| data_type.is_view()));
        let (values, validity) = Default::default();
        Parts { data_type, form, owner: owner.cloned(), values, len: 0, validity, _whole: whole }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn push(&mut self, value: Option<Value<'a>>) {
        let bits: i128 = match value {
            Some(Value::Bytes(bytes)) => bytemuck::cast(View::new(bytes)),
            number => number.map_or(0, Value::number),
        };
        let end = self.values.len() + if self.form.is_plain() { self.form.slot() } else { 16 };
        self.values.extend_from_slice(&bits.to_le_bytes());
        self.values.truncate(end);
        if value.is_none() {
            self.validity.resize(self.len, 1);
            self.validity.push(0);
        }
        self.len += 1;
    }

    /// Adds those of `positions` that a packed array has.
    #[inline(always)]
    pub fn extend(&mut self, packed: &'a [u8], positions: Range<usize>) {
        let array = Array::new(packed, self.form);
        let own = positions.start.min(array.len())..positions.end.min(array.len());
        // Looking for NULLs takes the whole array, which a long one would repeat for each batch.
        if self.form.is_plain() && own.len() * 512 >= array.len() && !array.has_nulls() {
            let width = self.form.slot();
            self.values.extend_from_slice(&array.slots()[own.start * width..own.end * width]);
            self.len += own.len();
        } else {
            own.for_each(|at| self.push(array.get(at)));
        }
    }

    pub fn finish(mut self) -> Column {
        if self.data_type == DataType::Boolean {
            self.values.iter_mut().for_each(|value| *value &= 1);
        }
        self.validity.resize(self.len, 1);
        let data = for_width!(self.data_type.width(), T => {
            Buffer::from_vec(bytemuck::pod_collect_to_vec::<u8, T>(&self.values))
        });
        // SAFETY: a long view points into a long one of the whole column, whose owner this keeps.
        unsafe { Column::from_parts(self.data_type, data, None, self.owner) }
            .with_validity(Some(self.validity))
    }
}
