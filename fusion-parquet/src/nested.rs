//! Reads a nested column: its leaves, and then from their levels each layer above them.

use crate::chunk::ChunkReader;
use crate::leaf::{Entries, LeafReader};
use crate::lists::Lists;
use crate::shape::{Kind, NestedColumn, Shape};
use crate::{convert::map, decode, footer::Footer, page::Workspace, spread, storage::Input};
use fusion_core::{Result, invalid};
use fusion_runtime::{Column, Part, Selection, kernels};
use parquet::file::metadata::RowGroupMetaData;
use std::{ops::Range, sync::Arc};

pub struct NestedReader {
    column: Arc<NestedColumn>,
    leaves: Vec<LeafReader>,
    /// The rows that were read last, and each leaf's part of them.
    batch: (Range<u64>, Vec<Entries>),
    /// Where their elements lie, once a part of them has been read.
    lists: Option<Lists>,
    /// About what a row takes once it is packed.
    pub row_bytes: usize,
}

impl NestedReader {
    pub fn new(
        footer: &Footer,
        group: &RowGroupMetaData,
        column: &Arc<NestedColumn>,
    ) -> Result<Self> {
        let (mut leaves, mut bytes) = (Vec::new(), 0i64);
        for (leaf, conversion) in column.leaves.iter().cloned() {
            let mut chunk = ChunkReader::new(footer, group.column(leaf), conversion)?;
            let each = 8 + chunk.mean_length(&footer.input)? as i64;
            bytes = bytes.saturating_add(each.saturating_mul(chunk.rows as i64));
            leaves.push(LeafReader::new(chunk));
        }
        let row_bytes = (bytes / group.num_rows().max(1)).max(1) as usize;
        let (batch, lists) = Default::default();
        Ok(NestedReader { column: column.clone(), leaves, batch, lists, row_bytes })
    }

    /// Moves the leaves to `rows`, and gives the layer of those.
    fn load(
        &mut self,
        rows: Range<u64>,
        input: &Input,
        workspace: &mut Workspace,
    ) -> Result<Layer> {
        let count = (rows.end - rows.start) as usize;
        if self.batch.0 != rows || self.batch.1.is_empty() {
            let read = |leaf: &mut LeafReader| leaf.read(rows.start, count, input, workspace);
            self.batch = (rows.clone(), self.leaves.iter_mut().map(read).collect::<Result<_>>()?);
            self.lists = None;
        }
        Ok(Layer { repeated: 0, defined: 0, count })
    }

    /// Reads `rows`, or the `selection` among them.
    pub fn read(
        &mut self,
        rows: Range<u64>,
        selection: Option<&Selection>,
        input: &Input,
        workspace: &mut Workspace,
    ) -> Result<Column> {
        let layer = self.load(rows, input, workspace)?;
        Ok(selected(assemble(&self.column.shape, &self.batch.1, layer)?, selection))
    }

    /// The same for one part of each value, without packing the rest.
    pub fn part(
        &mut self,
        rows: Range<u64>,
        part: &Part,
        selection: Option<&Selection>,
        input: &Input,
        workspace: &mut Workspace,
    ) -> Result<Option<Column>> {
        let layer = self.load(rows, input, workspace)?;
        let (shape, leaves) = (&self.column.shape, &self.batch.1);
        let column = match (&shape.kind, part) {
            (Kind::Struct(fields), &Part::Field(at)) => assemble(&fields[at], leaves, layer)?,
            (Kind::Repeated(parts), _) => {
                let entries = &leaves[shape.leaf];
                let unpack = || {
                    let offsets = layer.offsets(entries, shape)?;
                    Ok(Lists::new(offsets, layer.nulls(entries, shape)?))
                };
                let lists = self.lists.take().map_or_else(unpack, Result::Ok)?;
                let lists = self.lists.insert(lists);
                let inner = layer.within(shape, lists.elements());
                let of = |at: usize| assemble(&parts[at], leaves, inner);
                match (part, parts.len()) {
                    (Part::Size, _) => lists.sizes(),
                    (Part::Keys, 2) => lists.arrays(&of(0)?)?,
                    (Part::Values, 2) => lists.arrays(&of(1)?)?,
                    (Part::ValueOf(key), 2) => lists.look_up(key, of)?,
                    _ => return Ok(None),
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(selected(column, selection)))
    }
}

fn selected(column: Column, selection: Option<&Selection>) -> Column {
    selection.map(|selection| column.take(selection)).unwrap_or(column)
}

/// The `count` slots of the rows, or of the elements of the nearest array or map above.
#[derive(Clone, Copy)]
struct Layer {
    /// An entry starts a slot if it repeats at most at this level...
    repeated: u8,
    /// ...and is defined at least to this one.
    defined: u8,
    count: usize,
}

impl Layer {
    /// A byte for each slot, 1 if it is defined to the level `present`.
    fn validity(self, entries: &Entries, present: u8) -> Result<Vec<u8>> {
        let levels = &entries.definition;
        let validity = match levels.len() == self.count {
            true => map(levels, |level| u8::from(level >= present)),
            false => {
                let (mut validity, mut next) = (vec![0; levels.len() + 1], 0);
                for (&repeated, &defined) in entries.repetition.iter().zip(levels) {
                    validity[next] = u8::from(defined >= present);
                    next += usize::from((repeated <= self.repeated) & (defined >= self.defined));
                }
                validity.truncate(next);
                validity
            }
        };
        if validity.len() == self.count { Ok(validity) } else { Err(disagreement()) }
    }

    /// The validity of the values of `shape`, unless it is plain that none is NULL.
    fn nulls(self, entries: &Entries, shape: &Shape) -> Result<Option<Vec<u8>>> {
        let least = entries.definition.iter().fold(u8::MAX, |least, &own| least.min(own));
        (least < shape.present).then(|| self.validity(entries, shape.present)).transpose()
    }

    /// The layer of the `count` elements of the arrays or maps of `shape`.
    fn within(self, shape: &Shape, count: usize) -> Layer {
        Layer { repeated: self.repeated + 1, defined: shape.present + 1, count }
    }

    /// Where each slot's elements start, and where the last one's end.
    fn offsets(self, entries: &Entries, shape: &Shape) -> Result<Vec<usize>> {
        let inner = self.within(shape, 0);
        let (mut offsets, mut next, mut elements) = (vec![0; self.count + 1], 0, 0);
        for (&repeated, &defined) in entries.repetition.iter().zip(&entries.definition) {
            *offsets.get_mut(next).ok_or_else(disagreement)? = elements;
            next += usize::from((repeated <= self.repeated) & (defined >= self.defined));
            elements += usize::from((repeated <= inner.repeated) & (defined >= inner.defined));
        }
        offsets[self.count] = elements;
        if next == self.count { Ok(offsets) } else { Err(disagreement()) }
    }
}

fn disagreement() -> fusion_core::Error {
    invalid!("the levels of its values do not agree")
}

fn assemble(shape: &Shape, leaves: &[Entries], layer: Layer) -> Result<Column> {
    let entries = &leaves[shape.leaf];
    let all = |parts: &[Shape], layer| {
        parts.iter().map(|part| assemble(part, leaves, layer)).collect::<Result<Vec<_>>>()
    };
    let column = match &shape.kind {
        Kind::Missing(of) => return Ok(decode::nulls(*of, layer.count)),
        Kind::Leaf if entries.values.len() == layer.count => return Ok(entries.values.clone()),
        Kind::Leaf if entries.values.is_empty() => {
            return Ok(decode::nulls(entries.values.data_type(), layer.count));
        }
        Kind::Leaf => {
            let validity = layer.validity(entries, shape.present)?;
            if kernels::count(&validity) != entries.values.len() {
                return Err(disagreement());
            }
            let places = Selection::new(spread::places(&validity));
            return Ok(entries.values.take(&places).with_validity(Some(validity)));
        }
        Kind::Struct(fields) => Column::structs(layer.count, &all(fields, layer)?)?,
        Kind::Repeated(parts) => {
            let offsets = layer.offsets(entries, shape)?;
            match &all(parts, layer.within(shape, offsets[layer.count]))?[..] {
                [keys, values] => Column::maps(&offsets, keys, values)?,
                parts => Column::arrays(&offsets, &parts[0])?,
            }
        }
    };
    Ok(column.with_validity(layer.nulls(entries, shape)?))
}
