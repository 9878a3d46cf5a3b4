//! Runs a compiled pipeline over the elements of arrays.

use crate::compute::{Computation, Computed, Operands};
use crate::executor::Executor;
use crate::{BATCH_ROWS, Batch, Column, Selection, kernels};
use fusion_core::{DataType, Result};

/// Its operands are the array, the other arguments and then, if there is one, its guard.
pub(crate) struct Transformer {
    pub body: Executor,
    pub args: usize,
    pub result: DataType,
}

/// The value of each of `rows`, also of a constant.
fn at_rows(column: &Column, rows: &Selection) -> Column {
    match column.len() {
        1 => column.take(&Selection::new(vec![0; rows.rows().len()])),
        _ => column.take(rows),
    }
}

impl Computation for Transformer {
    fn compact_below(&self) -> usize {
        100
    }

    fn compute(&mut self, Operands { columns, rows, .. }: Operands<'_>) -> Result<Computed> {
        let all = Selection::new((0..rows as u32).collect());
        let (args, guard) = columns.split_at(self.args);
        let arrays = at_rows(&args[0], &all).flatten();
        let mut validity = arrays.validity().map_or_else(|| vec![1; rows], Vec::from);
        for guard in guard {
            kernels::and_into(&mut validity, at_rows(guard, &all).flatten().values());
        }
        let (mut offsets, elements) = arrays.with_validity(Some(validity.clone())).part(0);
        let (mut owners, mut positions) = (Vec::new(), Vec::new());
        for (row, own) in offsets.windows(2).enumerate() {
            owners.resize(own[1], row as u32);
            positions.extend(0..(own[1] - own[0]) as u32);
        }
        let positions = Column::new(DataType::Int32, positions);

        let (mut results, mut failure) = (Vec::new(), None);
        for start in (0..owners.len()).step_by(BATCH_ROWS) {
            let count = BATCH_ROWS.min(owners.len() - start);
            let owners = Selection::new(owners[start..][..count].to_vec());
            let own = [&elements, &positions].map(|column| column.slice(start, count));
            let columns = own.into_iter().chain(args[1..].iter().map(|arg| at_rows(arg, &owners)));
            let batches;
            (batches, failure) =
                self.body.apply(Batch { rows: count, columns: columns.collect() })?;
            results.extend(batches.into_iter().flat_map(|batch| batch.columns));
            if failure.is_some() {
                break;
            }
        }
        let results = Column::concat(self.result.parts()[0], &results);
        let failure = failure.map(|error| (owners[results.len()] as usize, error));
        offsets.iter_mut().for_each(|offset| *offset = results.len().min(*offset));
        Ok((vec![Column::arrays(&offsets, &results)?.with_validity(Some(validity))], failure))
    }
}
