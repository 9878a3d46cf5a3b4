//! Takes a column apart into the levels and values of its leaves.

use super::WriteOptions;
use super::chunk::Pager;
use super::leaf::{Leaf, Values};
use fusion_core::packed::{self, Array, Form, Value};
use fusion_core::{DataType, Error, Result, View, invalid};
use fusion_runtime::{Batch, Column, Selection, kernels};
use parquet::basic::Repetition;
use parquet::schema::types::{SchemaDescriptor, Type};
use std::ops::Range;

/// One field at the top of the schema.
pub struct ColumnWriter {
    pub data_type: DataType,
    pub leaves: Vec<Leaf>,
    root: Node,
    /// Leaves look at their limits after about this many bytes.
    piece_bytes: usize,
}

/// A field at any depth.
struct Node {
    name: String,
    data_type: DataType,
    form: Form,
    is_optional: bool,
    /// A struct's fields, an array's element, or a map's key and value.
    parts: Vec<Node>,
    leaves: Range<usize>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    repetition: u8,
    definition: u8,
    /// The arrays and maps around it.
    depth: u8,
}

impl ColumnWriter {
    pub fn all(
        schema: &SchemaDescriptor,
        batch: &Batch,
        options: &WriteOptions,
    ) -> Result<Vec<ColumnWriter>> {
        let fields = schema.root_schema().get_fields();
        if fields.len() != batch.columns.len() {
            return Err(invalid!("{} fields got {} columns", fields.len(), batch.columns.len()));
        }
        let mut stored = schema.columns().iter().zip(&options.columns);
        let piece_bytes = (options.page_bytes.min(options.dictionary_bytes) / 4).max(256);
        let writer = |(field, column): (&std::sync::Arc<Type>, &Column)| {
            let (data_type, mut types) = (column.data_type(), Vec::new());
            let root = Node::new(field, data_type, &mut types)?;
            let leaves = types.into_iter().zip(&mut stored);
            let leaves = leaves.map(|(of, (stored, own))| Leaf::new(of, stored, *own, options));
            Ok(ColumnWriter {
                data_type,
                leaves: leaves.collect::<Result<_>>()?,
                root,
                piece_bytes,
            })
        };
        fields.iter().zip(&batch.columns).map(writer).collect()
    }

    /// Adds a flat column.
    pub fn push(&mut self, column: &Column, pager: &mut Pager) -> Result<()> {
        let mut done = 0;
        while done < column.len() {
            let room = self.leaves.iter().map(Leaf::room).fold(column.len() - done, usize::min);
            let piece = column.slice(done, self.piece_rows(&column.slice(done, room)));
            match self.data_type.is_nested() {
                true => self.push_nested(&piece, pager)?,
                false => self.push_simple(&piece, pager)?,
            }
            done += piece.len();
        }
        Ok(())
    }

    fn piece_rows(&self, column: &Column) -> usize {
        if !self.data_type.is_view() {
            return column.len().min(self.piece_bytes / self.data_type.width());
        }
        let mut bytes = 0;
        let fills = |view: &View| {
            bytes += 4 + view.len();
            bytes >= self.piece_bytes
        };
        column.values::<View>().iter().position(fills).map_or(column.len(), |last| last + 1)
    }

    fn push_simple(&mut self, column: &Column, pager: &mut Pager) -> Result<()> {
        let (leaf, rows) = (&mut self.leaves[0], column.len());
        let levels = &mut leaf.definitions.all;
        let present = match column.validity().filter(|own| kernels::count(own) < rows) {
            Some(_) if !self.root.is_optional => return Err(self.root.has_null()),
            Some(validity) => {
                levels.extend_from_slice(validity);
                &column.take(&Selection::from_mask(validity))
            }
            None => {
                levels.resize(levels.len() + rows, 1);
                column
            }
        };
        fn widened<T: bytemuck::Pod + Into<i64>>(column: &Column) -> Vec<i64> {
            column.values::<T>().iter().map(|&bits| bits.into()).collect()
        }
        let values = match self.root.form {
            Form::One => Values::Numbers(&widened::<i8>(present)),
            Form::Two => Values::Numbers(&widened::<i16>(present)),
            Form::Four => Values::Numbers(&widened::<i32>(present)),
            Form::Eight => Values::Numbers(present.values()),
            Form::Wide => Values::Wide(present.values()),
            Form::Bytes => Values::Strings(present.values()),
        };
        // SAFETY: the column keeps its strings alive.
        unsafe { leaf.push(rows, values, pager) }
    }

    fn push_nested(&mut self, column: &Column, pager: &mut Pager) -> Result<()> {
        let mut found = vec![Vec::new(); self.leaves.len()];
        for row in 0..column.len() {
            let is_valid = column.validity().is_none_or(|validity| validity[row] != 0);
            let value = is_valid.then(|| Value::Bytes(column.bytes(row)));
            self.root.shred(value, Place::default(), &mut self.leaves, &mut found)?;
        }
        for (leaf, found) in self.leaves.iter_mut().zip(found) {
            let all = found.into_iter();
            let values = match Form::of(leaf.data_type) {
                Form::Bytes => {
                    Values::Strings(&all.map(|own| View::new(own.bytes())).collect::<Vec<_>>())
                }
                Form::Wide => Values::Wide(&all.map(Value::number).collect::<Vec<_>>()),
                _ => Values::Numbers(&all.map(|own| own.number() as i64).collect::<Vec<_>>()),
            };
            // SAFETY: the views point into the column's values.
            unsafe { leaf.push(column.len(), values, pager)? };
        }
        Ok(())
    }
}

impl Node {
    /// Matches a field with a type, and appends the types of its leaves.
    fn new(field: &Type, data_type: DataType, leaves: &mut Vec<DataType>) -> Result<Node> {
        let (name, start) = (field.name().to_owned(), leaves.len());
        let mismatch = || invalid!("the field {name:?} cannot hold {data_type}");
        let repetition = |own: &Type| own.get_basic_info().repetition();
        let inner = match (data_type, field.is_group().then(|| field.get_fields())) {
            (DataType::Struct(_), Some(fields @ [_, ..])) => fields,
            (DataType::Array(_) | DataType::Map(_), Some(only @ [repeated]))
                if repetition(repeated) == Repetition::REPEATED =>
            {
                // In the legacy form of an array without NULLs, the element itself repeats.
                let is_element = repeated.is_primitive() || repeated.name() == "array";
                if is_element { only } else { repeated.get_fields() }
            }
            (_, None) if !data_type.is_nested() => {
                leaves.push(data_type);
                &[]
            }
            _ => return Err(mismatch()),
        };
        if inner.len() != data_type.parts().len() {
            return Err(mismatch());
        }
        let parts = inner.iter().zip(data_type.parts());
        let parts =
            parts.map(|(field, &of)| Node::new(field, of, leaves)).collect::<Result<_>>()?;
        let (form, is_optional) = (Form::of(data_type), repetition(field) == Repetition::OPTIONAL);
        Ok(Node { name, data_type, form, is_optional, parts, leaves: start..leaves.len() })
    }

    fn has_null(&self) -> Error {
        invalid!("the required field {:?} holds a NULL", self.name)
    }

    fn mark(&self, place: Place, leaves: &mut [Leaf]) {
        for leaf in &mut leaves[self.leaves.clone()] {
            leaf.repetitions.all.push(place.repetition);
            leaf.definitions.all.push(place.definition);
        }
    }

    /// Adds the levels of `value` to the leaves, and its parts to those `found` for each.
    fn shred<'a>(
        &self,
        value: Option<Value<'a>>,
        mut place: Place,
        leaves: &mut [Leaf],
        found: &mut [Vec<Value<'a>>],
    ) -> Result<()> {
        let Some(value) = value else {
            self.mark(place, leaves);
            return if self.is_optional { Ok(()) } else { Err(self.has_null()) };
        };
        place.definition += u8::from(self.is_optional);
        let arrays = match self.data_type {
            DataType::Array(_) => [value.bytes(), &[]],
            DataType::Map(_) => packed::entries(value.bytes()),
            DataType::Struct(_) => {
                return self.parts.iter().enumerate().try_for_each(|(at, part)| {
                    let field = packed::field(value.bytes(), self.parts.len(), at, part.form);
                    part.shred(field, place, leaves, found)
                });
            }
            _ => {
                self.mark(place, leaves);
                found[self.leaves.start].push(value);
                return Ok(());
            }
        };
        for (part, array) in self.parts.iter().zip(arrays) {
            let array = Array::new(array, part.form);
            if array.is_empty() {
                part.mark(place, leaves);
            }
            let depth = place.depth + 1;
            let mut inner = Place { definition: place.definition + 1, depth, ..place };
            for element in array.iter() {
                part.shred(element, inner, leaves, found)?;
                inner.repetition = depth;
            }
        }
        Ok(())
    }
}
