//! Arrow's lists, maps and structs, which are packed on their way in and unpacked on their way out.

use super::Importer;
use crate::Column;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray, cast::AsArray};
use arrow_buffer::{ArrowNativeType, NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType as Arrow, Field, FieldRef};
use fusion_core::{DataType, Result, invalid, unsupported};
use std::{slice, sync::Arc};

/// The fields of an array's element, a map's key and value, or a struct.
fn parts(arrow: &Arrow) -> &[FieldRef] {
    match arrow {
        Arrow::List(item) | Arrow::LargeList(item) | Arrow::FixedSizeList(item, _) => {
            slice::from_ref(item)
        }
        Arrow::Map(entries, _) => parts(entries.data_type()),
        Arrow::Struct(fields) => fields,
        _ => &[],
    }
}

/// The names of the struct fields within an Arrow type, depth first.
pub fn inner_names(arrow: &Arrow) -> Vec<String> {
    let names = |part: &FieldRef| {
        let own = matches!(arrow, Arrow::Struct(_)).then(|| part.name().clone());
        own.into_iter().chain(inner_names(part.data_type()))
    };
    parts(arrow).iter().flat_map(names).collect()
}

pub(super) fn import_type(arrow: &Arrow) -> Result<DataType> {
    let parts = parts(arrow).iter().map(|part| super::import_type(part.data_type()));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    match (arrow, &parts[..]) {
        (Arrow::Struct(_), _) => DataType::structure(parts),
        (Arrow::Map(..), &[key, value]) => DataType::map(key, value),
        (_, &[element]) => DataType::array(element),
        _ => Err(unsupported!("the Arrow type {arrow}")),
    }
}

/// Struct fields take the next of `names`, or else are numbered.
pub(super) fn export_type(of: DataType, names: &mut slice::Iter<'_, String>) -> Arrow {
    let parts = of.parts();
    match of {
        DataType::Array(_) => Arrow::new_list(export_type(parts[0], names), true),
        DataType::Map(_) => {
            let key = Field::new("key", export_type(parts[0], names), false);
            let value = Field::new("value", export_type(parts[1], names), true);
            Arrow::Map(Field::new_struct("entries", vec![key, value], false).into(), false)
        }
        DataType::Struct(_) => {
            let field = |(at, &part)| {
                let name = names.next().cloned().unwrap_or_else(|| format!("c{at}"));
                Field::new(name, export_type(part, names), true)
            };
            Arrow::Struct(parts.iter().enumerate().map(field).collect())
        }
        flat => super::export_type(flat),
    }
}

/// The values that `offsets` span in each of `parts`, and the offsets among those.
fn spanned<const N: usize>(
    offsets: impl Iterator<Item = impl ArrowNativeType>,
    parts: [&ArrayRef; N],
) -> Result<(Vec<usize>, Vec<Column>)> {
    let mut offsets: Vec<usize> = offsets.map(ArrowNativeType::as_usize).collect();
    let (first, last) = (offsets[0], offsets[offsets.len() - 1]);
    offsets.iter_mut().for_each(|offset| *offset -= first);
    let import = |part: &&ArrayRef| Importer::default().import(*part, first, last - first);
    Ok((offsets, parts.iter().map(import).collect::<Result<_>>()?))
}

pub(super) fn import(array: &ArrayRef) -> Result<Column> {
    let (offsets, parts) = match array.data_type() {
        Arrow::List(_) => {
            let list = array.as_list::<i32>();
            spanned(list.offsets().iter().copied(), [list.values()])?
        }
        Arrow::LargeList(_) => {
            let list = array.as_list::<i64>();
            spanned(list.offsets().iter().copied(), [list.values()])?
        }
        Arrow::FixedSizeList(_, size) => {
            let offsets = (0..=array.len() as i64).map(|row| row * i64::from(*size));
            spanned(offsets, [array.as_fixed_size_list().values()])?
        }
        Arrow::Map(..) => {
            let map = array.as_map();
            let (offsets, parts) =
                spanned(map.offsets().iter().copied(), [map.keys(), map.values()])?;
            return Column::maps(&offsets, &parts[0], &parts[1]);
        }
        _ => {
            let import = |field: &ArrayRef| Importer::default().import(field, 0, array.len());
            let fields = array.as_struct().columns().iter().map(import);
            return Column::structs(array.len(), &fields.collect::<Result<Vec<_>>>()?);
        }
    };
    Column::arrays(&offsets, &parts[0])
}

pub(super) fn export(flat: &Column, arrow: &Arrow, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let (fields, mut offsets, mut columns) = (parts(arrow), Vec::new(), Vec::new());
    for (index, field) in fields.iter().enumerate() {
        let part;
        (offsets, part) = flat.part(index);
        columns.push(part.export(field.data_type())?);
    }
    let ends = || {
        let lengths = offsets.windows(2).map(|own| own[1] - own[0]);
        OffsetBuffer::try_from_lengths(lengths).map_err(|e| ArrowError::ExternalError(e.into()))
    };
    let build = || -> Result<ArrayRef, ArrowError> {
        Ok(match arrow {
            Arrow::List(item) => {
                Arc::new(ListArray::try_new(item.clone(), ends()?, columns.remove(0), nulls)?)
            }
            Arrow::Map(entries, _) => {
                let pairs = StructArray::try_new(fields.into(), columns, None)?;
                Arc::new(MapArray::try_new(entries.clone(), ends()?, pairs, nulls, false)?)
            }
            _ => Arc::new(StructArray::try_new_with_length(
                fields.into(),
                columns,
                nulls,
                flat.len(),
            )?),
        })
    };
    build().map_err(|error| invalid!("{error}"))
}
