//! Rules out rows by statistics.

use crate::calendar::{FIRST_MODERN_MICROSECOND, OldValues};
use crate::convert::{Conversion, Layout};
use crate::file::{Origin, ScanFile};
use crate::{footer::Footer, plain};
use fusion_core::{Comparison, Condition, Result, Scalar};
use parquet::basic::ColumnOrder;
use parquet::file::metadata::ColumnChunkMetaData;
use std::{cmp::Ordering, collections::BTreeSet};

/// What is known of some rows of a column.
#[derive(Debug, Clone)]
pub struct Bounds {
    pub least: Option<Scalar>,
    pub greatest: Option<Scalar>,
    /// Whether `greatest` may be only the start of the greatest string.
    truncated: bool,
    has_nulls: bool,
    pub has_values: bool,
}

/// Statistics as a file states them.
pub struct Stated<'a> {
    pub extremes: Option<[&'a [u8]; 2]>,
    pub exact: bool,
    pub nulls: Option<u64>,
    pub nans: Option<u64>,
    pub rows: u64,
}

impl Bounds {
    pub const UNKNOWN: Bounds =
        Bounds { least: None, greatest: None, truncated: false, has_nulls: true, has_values: true };

    fn of_constant(value: &Scalar) -> Self {
        let (known, has_nulls) = (Some(value.clone()), *value == Scalar::Null);
        let has_values = !has_nulls;
        Bounds { least: known.clone(), greatest: known, truncated: false, has_nulls, has_values }
    }

    /// Fails if the conversion refuses the least or greatest value.
    pub fn of_chunk(
        footer: &Footer,
        chunk: &ColumnChunkMetaData,
        leaf: usize,
        conversion: &Conversion,
    ) -> Result<Self> {
        let Some(statistics) = chunk.statistics() else { return Ok(Self::UNKNOWN) };
        let ordered = is_ordered(footer, leaf, conversion, statistics.is_min_max_deprecated());
        let extremes = statistics.min_bytes_opt().zip(statistics.max_bytes_opt());
        let stated = Stated {
            extremes: extremes.filter(|_| ordered).map(Into::into),
            exact: statistics.max_is_exact(),
            nulls: statistics.null_count_opt(),
            nans: statistics.nan_count_opt(),
            rows: chunk.num_values() as u64,
        };
        Self::new(&stated, conversion)
    }

    pub fn new(stated: &Stated<'_>, conversion: &Conversion) -> Result<Self> {
        let mut bounds = Bounds {
            truncated: !stated.exact,
            has_nulls: stated.nulls != Some(0),
            has_values: stated.nulls != Some(stated.rows),
            ..Self::UNKNOWN
        };
        if let Some([least, greatest]) = stated.extremes
            && let Some(least) = decode(least, conversion)?
            && let Some(greatest) = decode(greatest, conversion)?
            && order(&least, &greatest).is_some_and(Ordering::is_le)
        {
            // Writers leave NaN out of the bounds, and to us it is the greatest float.
            let may_have_nan = conversion.stored.natural.is_float() && stated.nans != Some(0);
            (bounds.least, bounds.greatest) = (Some(least), (!may_have_nan).then_some(greatest));
        }
        Ok(bounds)
    }

    /// Whether some row may compare so with `value`.
    fn may_compare(&self, comparison: Comparison, value: &Scalar) -> bool {
        let least = self.least.as_ref().and_then(|least| order(least, value));
        let greatest = match (&self.greatest, value) {
            (Some(Scalar::Bytes(start)), Scalar::Bytes(value))
                if self.truncated && value.starts_with(start) =>
            {
                None
            }
            (greatest, _) => greatest.as_ref().and_then(|greatest| order(greatest, value)),
        };
        let (least, greatest) =
            (least.unwrap_or(Ordering::Less), greatest.unwrap_or(Ordering::Greater));
        let in_range = match comparison {
            Comparison::Less => least.is_lt(),
            Comparison::LessOrEqual => least.is_le(),
            Comparison::Equal => least.is_le() && greatest.is_ge(),
            Comparison::GreaterOrEqual => greatest.is_ge(),
            Comparison::Greater => greatest.is_gt(),
        };
        in_range && self.has_values && *value != Scalar::Null
    }

    /// Whether some row may meet a condition that is on this column alone.
    pub fn may_meet(&self, test: &Condition) -> bool {
        match test {
            Condition::Compare(_, comparison, value) => self.may_compare(*comparison, value),
            Condition::IsNull(_) => self.has_nulls,
            Condition::IsNotNull(_) => self.has_values,
            Condition::All(_) | Condition::Any(_) => true,
        }
    }
}

/// Whether the writer ordered the column's values as we do. `old_fields` are the deprecated
/// statistics, for which every writer compared signed numbers and signed bytes.
pub fn is_ordered(footer: &Footer, leaf: usize, conversion: &Conversion, old_fields: bool) -> bool {
    let orders = footer.metadata.file_metadata().column_orders();
    let order = orders.and_then(|orders| orders.get(leaf)).unwrap_or(&ColumnOrder::UNDEFINED);
    let by_type = !old_fields && matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_));
    match conversion.stored.layout {
        _ if *order == ColumnOrder::UNKNOWN => false,
        Layout::Bit | Layout::Four | Layout::Eight => by_type || !conversion.stored.unsigned,
        Layout::Bytes(_) => by_type,
        // Before Arrow 4, its writer compared these wrongly.
        Layout::Decimal(Some(_)) => by_type && !footer.writer().starts_with("parquet-cpp version"),
        Layout::Decimal(None) | Layout::Int96 => false,
    }
}

/// A bound in the requested type, unless it is useless.
fn decode(bytes: &[u8], conversion: &Conversion) -> Result<Option<Scalar>> {
    if let OldValues::RebaseMicros(..) = conversion.old_values {
        let mut unrebased = conversion.clone();
        unrebased.old_values = OldValues::Keep;
        let is_modern =
            |bound: &Scalar| bound.bits(conversion.target) >= i128::from(FIRST_MODERN_MICROSECOND);
        return Ok(decode(bytes, &unrebased)?.filter(is_modern));
    }
    let column = match conversion.stored.layout {
        Layout::Bytes(_) => return Ok(Some(Scalar::Bytes(bytes.to_vec()))),
        layout if layout.width() != Some(bytes.len()) => return Ok(None),
        Layout::Bit => return Ok(Some(Scalar::Int((bytes[0] != 0).into()))),
        Layout::Four => conversion.of_i32(vec![bytemuck::pod_read_unaligned(bytes)])?,
        Layout::Eight => conversion.of_i64(vec![bytemuck::pod_read_unaligned(bytes)])?,
        Layout::Decimal(_) => conversion.of_i128(vec![plain::big_endian(bytes)?])?,
        Layout::Int96 => return Ok(None),
    };
    Ok(Some(column.get(0)).filter(|bound| !matches!(bound, Scalar::Float(f) if f.is_nan())))
}

/// The order of [`Condition`].
fn order(left: &Scalar, right: &Scalar) -> Option<Ordering> {
    match (left, right) {
        (Scalar::Int(left), Scalar::Int(right)) => Some(left.cmp(right)),
        (Scalar::Bytes(left), Scalar::Bytes(right)) => Some(left.cmp(right)),
        (Scalar::Float(left), Scalar::Float(right)) => {
            Some(left.partial_cmp(right).unwrap_or(left.is_nan().cmp(&right.is_nan())))
        }
        _ => None,
    }
}

/// Whether `condition` may hold, if `test` says so of each of its tests and that test's column.
pub fn may_hold(condition: &Condition, test: &mut impl FnMut(usize, &Condition) -> bool) -> bool {
    match condition {
        Condition::All(all) => all.iter().all(|part| may_hold(part, test)),
        Condition::Any(any) => any.iter().any(|part| may_hold(part, test)),
        Condition::Compare(column, ..)
        | Condition::IsNull(column)
        | Condition::IsNotNull(column) => test(*column, condition),
    }
}

/// What the footer says of a requested column in a row group.
pub fn group_bounds(file: &ScanFile, group: usize, column: usize) -> Bounds {
    match &file.origins[column] {
        Origin::Constant(value, _) => Bounds::of_constant(value),
        Origin::Nested(_) | Origin::RowIndex => Bounds::UNKNOWN,
        Origin::Leaf(leaf, conversion) => {
            let chunk = file.footer.metadata.row_group(group).column(*leaf);
            Bounds::of_chunk(&file.footer, chunk, *leaf, conversion).unwrap_or(Bounds::UNKNOWN)
        }
    }
}

/// Whether the footer allows that some row of a row group meets `condition`.
pub fn group_may_match(file: &ScanFile, group: usize, condition: &Condition) -> bool {
    let mut known = vec![None; file.origins.len()];
    may_hold(condition, &mut |column, test| {
        known[column].get_or_insert_with(|| group_bounds(file, group, column)).may_meet(test)
    })
}

/// The columns that `condition` tests.
pub fn tested_columns(condition: &Condition) -> BTreeSet<usize> {
    match condition {
        Condition::All(parts) | Condition::Any(parts) => {
            parts.iter().flat_map(tested_columns).collect()
        }
        Condition::Compare(column, ..)
        | Condition::IsNull(column)
        | Condition::IsNotNull(column) => [*column].into(),
    }
}
