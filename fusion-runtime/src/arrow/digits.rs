//! Refuses decimals with more digits than their type. Arrow does not check that, and compiled loops
//! leave out the overflow checks that the type makes needless.

use crate::{Column, kernels};
use fusion_core::{DataType, Error, Result, Scalar, invalid};

/// The least unscaled magnitude that a column of plain decimals cannot hold.
fn limit(column: &Column) -> Option<u128> {
    let (precision, _) = column.data_type().digits()?;
    (column.dictionary().is_none() && !column.is_empty()).then(|| 10u128.pow(precision.into()))
}

/// Whether every slot fits, also those of NULLs.
pub fn all_fit(column: &Column) -> bool {
    limit(column).is_none_or(|limit| match column.data_type().width() {
        8 => {
            let (least, greatest) = kernels::extremes(column.values::<i64>());
            u128::from(least.unsigned_abs().max(greatest.unsigned_abs())) < limit
        }
        _ => column.values::<i128>().iter().fold(true, |all, v| all & (v.unsigned_abs() < limit)),
    })
}

pub fn checked(column: Column) -> Result<Column> {
    let Some(limit) = limit(&column).filter(|_| !all_fit(&column)) else { return Ok(column) };
    let too_large = |row| match column.get(row) {
        Scalar::Int(value) if value.unsigned_abs() >= limit => Some(value),
        _ => None,
    };
    match (0..column.len()).find_map(too_large) {
        Some(value) => Err(too_many(value, column.data_type())),
        None => Ok(column),
    }
}

pub fn too_many(value: i128, data_type: DataType) -> Error {
    invalid!("the unscaled value {value} does not fit {data_type}")
}
