//! Calls compiled loops: picks a variant for the batch and binds its pointers.

use crate::compute::{Computation, Computed, Operands};
use crate::driver::Code;
use crate::{BATCH_ROWS, Column, Compiled, Owner, Variant, for_width};
use arrow_buffer::Buffer;
use fusion_core::ir::{Binding, Calls, Failure, REFUSED};
use fusion_core::lower::Shape;
use fusion_core::{DataType, Error, Result};
use smallvec::{SmallVec, smallvec};
use std::sync::{Arc, Weak};

/// After a refusal the narrow variant rests for twice as many batches as last time, up to this.
const LONGEST_REST: u32 = 64;
/// A loop remembers the variants of this many first shapes, and of the latest.
const KEPT_SHAPES: usize = 64;

/// Stands in for a validity or mask that the variant reads and the batch lacks.
static ONES: [u8; BATCH_ROWS] = [1; BATCH_ROWS];

pub(crate) struct LoopRunner {
    code: Arc<Code>,
    index: usize,
    shape: Shape,
    /// Each is held only during a run that has used it, so that the emitter can free its code.
    variants: Vec<(Shape, Weak<Variant>, Option<Arc<Variant>>)>,
    /// How long the narrow variant last rested, and how long it still does.
    rest: (u32, u32),
    /// [`ONES`] for more rows.
    ones: Vec<u8>,
}

/// Memory that a loop will fill.
struct Room {
    start: *mut u8,
    width: usize,
    capacity: usize,
}

impl Room {
    fn new(width: usize, capacity: usize) -> Room {
        let start = for_width!(width, T => std::mem::ManuallyDrop::new(Vec::<T>::with_capacity(capacity)).as_mut_ptr().cast());
        Room { start, width, capacity }
    }

    /// # Safety
    /// The first `rows` elements have been written.
    unsafe fn into_buffer(self, rows: usize) -> Buffer {
        let room = std::mem::ManuallyDrop::new(self);
        // SAFETY: these are the parts of the vector that `new` made.
        for_width!(room.width, T => Buffer::from_vec(unsafe { Vec::<T>::from_raw_parts(room.start.cast(), rows, room.capacity) }))
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        // SAFETY: as in `into_buffer`, with no element.
        for_width!(self.width, T => drop(unsafe { Vec::<T>::from_raw_parts(self.start.cast(), 0, self.capacity) }));
    }
}

impl LoopRunner {
    pub fn new(compiled: &Compiled, index: usize) -> Self {
        let shape = compiled.program().loops[index].general_shape();
        LoopRunner {
            code: compiled.code().clone(),
            index,
            shape,
            variants: Vec::new(),
            rest: (0, 0),
            ones: Vec::new(),
        }
    }

    /// Runs the variant of the current shape, unless it refuses the batch.
    fn call(&mut self, operands: &mut Operands<'_>) -> Result<Option<Computed>> {
        let (spec, columns) = (&self.code.program.loops[self.index], &mut *operands.columns);
        let known = self.variants.iter().position(|(shape, ..)| *shape == self.shape);
        let position = known.unwrap_or_else(|| {
            self.variants.truncate(KEPT_SHAPES);
            self.variants.push((self.shape.clone(), Weak::new(), None));
            self.variants.len() - 1
        });
        let ((_, weak, held), rows) = (&mut self.variants[position], operands.rows);
        let variant: &Variant = match held.take().or_else(|| weak.upgrade()) {
            Some(variant) => held.insert(variant),
            None => {
                let variant = self.code.emitter.variant(self.index, spec, &self.shape)?;
                *weak = Arc::downgrade(&variant);
                held.insert(variant)
            }
        };
        let mut magnitudes: SmallVec<[f64; 8]> = smallvec![0.0; columns.len()];
        for binding in &variant.bindings {
            if let Binding::Magnitude(input) = *binding {
                magnitudes[input as usize] = columns[input as usize].magnitude();
            }
        }
        for binding in &variant.bindings {
            match *binding {
                Binding::Values(input) => columns[input as usize].flatten_in_place(),
                Binding::Validity(input) if columns[input as usize].has_null_entries() => {
                    columns[input as usize].flatten_in_place()
                }
                _ => {}
            }
        }
        if rows > ONES.len().max(self.ones.len()) {
            self.ones.resize(rows, 1);
        }
        let ones = if rows > ONES.len() { &self.ones[..] } else { &ONES };
        let mut outputs: SmallVec<[(Room, Option<Room>); 4]> =
            spec.outputs.iter().map(|of| (Room::new(of.width(), rows), None)).collect();
        let mut calls = Calls::default();
        let bind = |binding: &Binding| -> *const u8 {
            match *binding {
                Binding::Values(input) => columns[input as usize].data().as_ptr(),
                Binding::Validity(input) => {
                    columns[input as usize].validity().unwrap_or(ones).as_ptr()
                }
                Binding::Magnitude(input) => magnitudes[input as usize..].as_ptr().cast(),
                Binding::Mask => operands.mask.unwrap_or(ones).as_ptr(),
                Binding::Output(output) => outputs[output as usize].0.start,
                Binding::OutputValidity(output) => {
                    outputs[output as usize].1.insert(Room::new(1, rows)).start
                }
                Binding::Records => operands.records,
                Binding::Calls => (&raw mut calls).cast(),
            }
        };
        let pointers: SmallVec<[*const u8; 16]> = variant.bindings.iter().map(bind).collect();
        // SAFETY: each pointer is what its binding asks for. The frame has checked the length and
        // type of every input, and group numbers come from the table that holds the records.
        let status = unsafe { (variant.entry)(pointers.as_ptr().cast(), rows) };
        if status == REFUSED {
            return Ok(None);
        }
        let failure = Failure::decode(status).map(|Failure { row, site }| {
            let site = &variant.faults[site];
            let why = calls.failure.map(|why| format!(": {why}")).unwrap_or_default();
            (row, Error::Data { fault: site.fault, message: site.message.clone() + &why })
        });
        let returned = (calls.heap.size() > 0).then(|| Arc::new(calls.heap));
        let written = failure.as_ref().map_or(rows, |(row, _)| *row);
        let finish = |((values, validity), &data_type): ((Room, Option<Room>), &DataType)| {
            // A loop passes on the strings of its inputs, and those that its calls returned.
            let owner = data_type.is_view().then(|| Column::joint_owner(columns.iter()));
            let owner = owner.and_then(|inputs| match &returned {
                Some(heap) => Some(Arc::new((heap.clone(), inputs)) as Owner),
                None => inputs,
            });
            // SAFETY: the loop wrote that many rows of every output, in its type.
            unsafe {
                Column::from_parts(
                    data_type,
                    values.into_buffer(written),
                    validity.map(|room| room.into_buffer(written)),
                    owner,
                )
            }
        };
        Ok(Some((
            outputs
                .into_iter()
                .zip(&spec.outputs)
                .map(finish)
                .map(Column::without_needless_validity)
                .collect(),
            failure,
        )))
    }
}

impl Computation for LoopRunner {
    fn compact_below(&self) -> usize {
        0
    }

    fn retire(&mut self) -> bool {
        self.rest = (0, 0);
        self.variants.iter_mut().for_each(|(.., held)| *held = None);
        true
    }

    fn compute(&mut self, mut operands: Operands<'_>) -> Result<Computed> {
        let inputs = &self.code.program.loops[self.index].inputs;
        for ((nulls, input), column) in
            self.shape.nulls.iter_mut().zip(inputs).zip(operands.columns.iter())
        {
            *nulls = input.nullable && column.may_have_nulls();
        }
        self.shape.masked = operands.mask.is_some();
        self.rest.1 = self.rest.1.saturating_sub(1);
        if self.rest.1 == 0 {
            self.shape.narrow = true;
            if let Some(computed) = self.call(&mut operands)? {
                self.rest.0 = 0;
                return Ok(computed);
            }
            let rest = (2 * self.rest.0).clamp(1, LONGEST_REST);
            self.rest = (rest, rest);
        }
        self.shape.narrow = false;
        self.call(&mut operands)?
            .ok_or_else(|| Error::Internal("a general variant refused a batch".into()))
    }
}
