//! Packs columns into a nested one, and takes one apart.

use crate::{Column, Owner, for_width, kernels};
use arrow_buffer::Buffer;
use fusion_core::packed::{self, Array, Form, Value, write_array, write_numbers};
use fusion_core::{DataType, Result, View, unsupported};
use std::{ops::Range, sync::Arc};

impl Column {
    /// The value in a row of a flat column of this form.
    #[inline(always)]
    fn value(&self, row: usize, form: Form) -> Option<Value<'_>> {
        self.validity().is_none_or(|validity| validity[row] != 0).then(|| match form {
            Form::Bytes => Value::Bytes(self.bytes(row)),
            Form::One => Value::Number(self.values::<i8>()[row].into()),
            Form::Two => Value::Number(self.values::<i16>()[row].into()),
            Form::Four => Value::Number(self.values::<i32>()[row].into()),
            Form::Eight => Value::Number(self.values::<i64>()[row].into()),
            Form::Wide => Value::Number(self.values()[row]),
        })
    }

    /// Appends some rows of a flat column as an array.
    #[inline(always)]
    fn write_rows(&self, out: &mut Vec<u8>, rows: Range<usize>, form: Form) {
        let is_whole = || self.validity().is_none_or(|own| !own[rows.clone()].contains(&0));
        match form {
            Form::Bytes => {
                write_array(out, Form::Bytes, rows.map(|row| self.value(row, Form::Bytes)))
            }
            _ if form.is_plain() && is_whole() => write_numbers(
                out,
                form,
                &self.data()[rows.start * form.slot()..rows.end * form.slot()],
            ),
            _ => write_array(out, form, rows.map(|row| self.value(row, form))),
        }
    }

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
        let form = Form::of(of);
        Self::packed(DataType::array(of)?, offsets.len() - 1, &flat, |row, out| {
            flat[0].write_rows(out, offsets[row]..offsets[row + 1], form)
        })
    }

    /// The same for maps.
    pub fn maps(offsets: &[usize], keys: &Column, values: &Column) -> Result<Column> {
        let of = DataType::map(keys.data_type(), values.data_type())?;
        let flat = [keys, values].map(Column::flatten);
        let forms = [keys, values].map(|own| Form::of(own.data_type()));
        Self::packed(of, offsets.len() - 1, &flat, |row, out| {
            packed::write_map(out, |out, part| {
                flat[part].write_rows(out, offsets[row]..offsets[row + 1], forms[part])
            })
        })
    }

    /// Structs of these fields.
    pub fn structs(rows: usize, fields: &[Column]) -> Result<Column> {
        let of = DataType::structure(fields.iter().map(Column::data_type).collect())?;
        let flat: Vec<Column> = fields.iter().map(Column::flatten).collect();
        let forms: Vec<Form> = of.parts().iter().copied().map(Form::of).collect();
        Self::packed(of, rows, &flat, |row, out| {
            packed::write_struct(
                out,
                flat.iter().zip(&forms).map(|(own, &f)| (f, own.value(row, f))),
            )
        })
    }

    /// The packed value in a row of a flat column, or no bytes for NULL.
    #[inline(always)]
    pub(crate) fn packed_at(&self, row: usize) -> &[u8] {
        self.value(row, Form::Bytes).map_or(&[], Value::bytes)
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
    validity: Vec<u8>,
    _whole: &'a Column,
}

impl<'a> Parts<'a> {
    /// Whatever is added must lie in `whole`, which is flat.
    pub fn new(whole: &'a Column, data_type: DataType) -> Self {
        let (form, owner) = (Form::of(data_type), whole.owner().filter(|_| data_type.is_view()));
        let (values, validity) = Default::default();
        Parts { data_type, form, owner: owner.cloned(), values, validity, _whole: whole }
    }

    pub fn len(&self) -> usize {
        self.validity.len()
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
        self.validity.push(value.is_some().into());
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
            self.validity.resize(self.validity.len() + own.len(), 1);
        } else {
            own.for_each(|at| self.push(array.get(at)));
        }
    }

    pub fn finish(mut self) -> Column {
        if self.data_type == DataType::Boolean {
            self.values.iter_mut().for_each(|value| *value &= 1);
        }
        let data = for_width!(self.data_type.width(), T => {
            Buffer::from_vec(bytemuck::pod_collect_to_vec::<u8, T>(&self.values))
        });
        // SAFETY: a long view points into a long one of the whole column, whose owner this keeps.
        unsafe { Column::from_parts(self.data_type, data, None, self.owner) }
            .with_validity(Some(self.validity))
    }
}
