//! Calls the kernels of functions, and the host for the rows that they decline.

use crate::compute::{Computation, Computed, Operands};
use crate::frame::Frame;
use crate::{Batch, Column, Dictionary, Host, Owner, Selection, for_width, kernels};
use arrow_buffer::Buffer;
use fusion_core::functions::{Argument, Call, Kernel, KernelBatch, Nulls};
use fusion_core::program::Slot;
use fusion_core::{DataType, Error, Fault, Heap, Result, invalid};
use std::sync::Arc;

/// Its operands are the call's arguments and then, if there is one, its guard.
pub(crate) struct KernelRunner {
    kernel: Kernel,
    call: Call,
    nulls: Nulls,
    host: Option<(Arc<dyn Host>, u32)>,
    args: usize,
    /// For each operand, whether it is constant.
    constant: Vec<bool>,
    stopped: Option<usize>,
    /// Makes positions codes, so that what is picked by them is picked once for each.
    positions: Option<Arc<Dictionary>>,
}

impl KernelRunner {
    pub fn new(
        call: &Call,
        args: &[Slot],
        guard: Option<Slot>,
        frame: &Frame,
        host: Option<Arc<dyn Host>>,
    ) -> Result<Self> {
        let constants: Vec<_> =
            args.iter().map(|&slot| frame.constant(slot).map(|column| column.get(0))).collect();
        let constant = args.iter().chain(&guard).map(|&slot| frame.info(slot).constant).collect();
        Ok(KernelRunner {
            kernel: call.kernel(&constants)?,
            call: call.clone(),
            nulls: call.nulls(),
            host: host.zip(call.options.host),
            args: args.len(),
            constant,
            stopped: None,
            positions: call.positions().map(|count| {
                Dictionary::new(Column::new(DataType::Int32, Vec::from_iter(0..count as i32)))
            }),
        })
    }

    /// A byte for each row that the kernel is to give a value, or `None` for all.
    fn wanted(&self, columns: &[Column], rows: usize, mask: Option<&[u8]>) -> Option<Vec<u8>> {
        if self.nulls == Nulls::Never {
            return None;
        }
        let (args, guard) = columns.split_at(self.args);
        let mut all = (self.nulls != Nulls::Same).then(|| vec![1; rows]);
        let mut restrict = |bytes: &[u8]| match (all.get_or_insert_with(|| vec![1; rows]), bytes) {
            (all, [0]) => all.fill(0),
            (all, _) => kernels::and_into(all, bytes),
        };
        if self.nulls != Nulls::Own {
            args.iter().filter_map(Column::validity).for_each(&mut restrict);
        }
        if self.nulls != Nulls::Same {
            mask.into_iter().chain(guard.iter().map(Column::values)).for_each(restrict);
        }
        all
    }

    /// The host's results for the first of `rows`, and the error of the next if that has one.
    fn ask_host(
        &self,
        (host, expression): &(Arc<dyn Host>, u32),
        args: &[Column],
        rows: &[u32],
    ) -> Result<(Column, Option<Error>)> {
        let selection = Selection::new(rows.to_vec());
        let take = |(column, &constant): (&Column, &bool)| match constant {
            true => column.take(&Selection::new(vec![0; rows.len()])),
            false if rows.len() == column.len() => column.clone(),
            false => column.take(&selection),
        };
        let columns = args.iter().zip(&self.constant).map(take).collect();
        let (results, failure) =
            host.evaluate(*expression, &Batch { rows: rows.len(), columns }, self.call.result)?;
        let counts = if failure.is_some() { 0..rows.len() } else { 1..rows.len() + 1 };
        if results.data_type() != self.call.result || !counts.contains(&results.len()) {
            return Err(invalid!("the host's results do not match {}", self.call));
        }
        Ok((results.flatten(), failure))
    }
}

/// `column`, with the first of `rows` replaced by `values`. Both are flat.
fn patched(column: &Column, rows: &[u32], values: Column) -> Column {
    if values.len() == column.len() {
        return values;
    }
    let mut picks: Vec<u32> = (0..column.len() as u32).collect();
    for (at, &row) in rows[..values.len()].iter().enumerate() {
        picks[row as usize] = (column.len() + at) as u32;
    }
    Column::concat(column.data_type(), &[column.clone(), values]).take(&Selection::new(picks))
}

impl Computation for KernelRunner {
    fn compact_below(&self) -> usize {
        90
    }

    fn retire(&mut self) -> bool {
        self.call.options.host.is_none()
    }

    fn stopped(&mut self) -> Option<usize> {
        self.stopped.take()
    }

    fn compute(&mut self, Operands { columns, rows, mask, .. }: Operands<'_>) -> Result<Computed> {
        columns.iter_mut().for_each(Column::flatten_in_place);
        let (args, result) = (&columns[..self.args], self.call.result);
        let mut validity = self.wanted(columns, rows, mask);
        // SAFETY: the columns outlive the call, and keep their strings alive.
        let arguments: Vec<Argument<'_>> = (args.iter().zip(&self.constant))
            .map(|(arg, &constant)| unsafe { Argument::new(arg.data(), arg.validity(), constant) })
            .collect();
        let (mut failure, declined, reason);
        let mut heap = Heap::default();
        let results = for_width!(result.width(), T => {
            let mut results = vec![0 as T; rows];
            let mut batch = KernelBatch {
                args: &arguments,
                validity: validity.as_deref_mut().unwrap_or_default(),
                results: bytemuck::cast_slice_mut(&mut results),
                heap: &mut heap,
                declined: Vec::new(),
                reason: None,
                stopped: None,
            };
            failure = (self.kernel)(&mut batch).err();
            (declined, reason, self.stopped) = (batch.declined, batch.reason, batch.stopped);
            // The bytes of a nested value may be anyone's.
            if result == DataType::Boolean && self.call.args.iter().any(|of| of.is_nested()) {
                results.iter_mut().for_each(|value| *value &= 1);
            }
            Buffer::from_vec(results)
        });
        if let Some(positions) = &self.positions {
            return Ok((vec![Column::encoded(results, positions.clone())?], failure));
        }
        let owner = result.is_view().then(|| Arc::new((heap, Column::joint_owner(args))) as Owner);
        // SAFETY: a kernel writes values of its type, and strings of its arguments or its heap.
        let mut column =
            unsafe { Column::from_parts(result, results, validity.map(Buffer::from_vec), owner) };
        match (declined.first().zip(reason), &self.host) {
            (None, _) => {}
            (Some((&row, reason)), None) => {
                let message = format!("{} in {}", reason.0, self.call);
                failure = Some((row as usize, Error::Data { fault: Fault::BadValue, message }));
            }
            (Some(_), Some(host)) => {
                let (values, error) = self.ask_host(host, args, &declined)?;
                match (declined.get(values.len()).map(|&row| row as usize), error) {
                    (Some(row), Some(error)) => failure = Some((row, error)),
                    (left, _) => self.stopped = left.or(self.stopped),
                }
                column = patched(&column, &declined, values);
            }
        }
        self.stopped.take_if(|_| failure.is_some());
        Ok((vec![column.without_needless_validity()], failure))
    }
}
