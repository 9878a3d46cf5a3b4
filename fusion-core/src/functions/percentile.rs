//! Exact percentiles, from the frequencies that [`Fold::Frequencies`](crate::Fold) has counted.

use super::{Body, Call, Definition, Kernel, Order};
use crate::{DataType, Result, Scalar};

pub(super) const FUNCTIONS: &[Definition] = &[
    Definition {
        name: "percentile_between",
        summary: "From a buffer of ascending frequencies, a value of their type, a fraction and whether to count from the top: the percentile, interpolated.",
        result,
        order: Order::All,
        body: |_| Body::partial(prepare).taking_nulls(),
    },
    Definition {
        name: "percentile_among",
        summary: "The same, but the first value that has at least that fraction up to and including itself.",
        result,
        order: Order::All,
        body: |_| Body::partial(prepare).taking_nulls(),
    },
];

fn result(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    use DataType::{Binary, Boolean, Float64};
    matches!(args, [Binary, of, Float64, Boolean] if of.is_numeric() && of.width() <= 8)
        .then_some(Float64)
}

/// In Spark's buffer, each value is a length and an unsafe row of the value and its count.
pub type Entry = [u8; 28];

/// What follows the last entry.
pub const END: [u8; 4] = [0xff; 4];

const HEADER: [u8; 12] = [0, 0, 0, 24, 0, 0, 0, 0, 0, 0, 0, 0];

/// The entries of a buffer, unless it does not end as one.
pub fn entries(buffer: &[u8]) -> Option<&[Entry]> {
    let (entries, rest) = buffer.as_chunks();
    (rest == END).then_some(entries)
}

/// An entry, from a value's stored bits.
#[inline]
pub fn entry(bits: u64, count: u64) -> Entry {
    let mut entry = [0; 28];
    entry[..12].copy_from_slice(&HEADER);
    entry[12..20].copy_from_slice(&bits.to_le_bytes());
    entry[20..].copy_from_slice(&count.to_le_bytes());
    entry
}

/// An entry's value, with the sign of a narrow one spread over 64 bits, and its count.
#[inline]
pub fn read(entry: &Entry, of: DataType) -> (i64, u64) {
    let word = |at: usize| bytemuck::pod_read_unaligned::<u64>(&entry[at..at + 8]);
    let unused = 64 - 8 * of.width();
    ((word(12) << unused) as i64 >> unused, word(20))
}

fn prepare(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let (of, interpolates) = (call.args[1], call.function.name() == "percentile_between");
    Ok(Box::new(move |batch| {
        let args = batch.args;
        let (buffer, fraction, from_top) =
            (args[0].texts(), args[2].reader::<f64>(), args[3].reader::<u8>());
        batch.try_fill(|row| {
            let is_given = [0, 2, 3].iter().all(|&at| args[at].is_valid(row));
            let all = entries(buffer(row).bytes()).filter(|_| is_given).unwrap_or_default();
            let all = all.iter().map(|entry| read(entry, of));
            Ok(match *from_top(row) {
                0 => percentile(all, of, *fraction(row), interpolates),
                _ => percentile(all.rev(), of, *fraction(row), interpolates),
            })
        })
    }))
}

fn percentile(
    all: impl Iterator<Item = (i64, u64)> + Clone,
    of: DataType,
    fraction: f64,
    interpolates: bool,
) -> Option<f64> {
    let running = all.scan(0u64, |total, (value, count)| {
        *total = total.saturating_add(count);
        Some((value, *total))
    });
    let (mut running, total) = (running.clone().peekable(), running.last()?.1);
    let mut at_rank = |rank: u64| {
        while running.next_if(|&(_, reached)| reached < rank).is_some() {}
        running.peek().map(|&(value, _)| value)
    };
    if !interpolates {
        return at_rank((total as f64 * fraction).ceil() as u64).map(|value| to_float(value, of));
    }
    let position = total.checked_sub(1)? as f64 * fraction;
    let (below, above) = (position.floor(), position.ceil());
    let [low, high] = [below, above].map(|place| at_rank((place as u64).saturating_add(1)));
    let (first, second) = (to_float(low?, of), to_float(high?, of));
    if low == high || of.is_float() && first == second {
        return Some(first);
    }
    Some((above - position) * first + (position - below) * second)
}

fn to_float(stored: i64, of: DataType) -> f64 {
    match of {
        DataType::Float32 => f32::from_bits(stored as u32).into(),
        DataType::Float64 => f64::from_bits(stored as u64),
        _ => decimal_to_float(stored.into(), of.scale()),
    }
}

/// The float that is nearest to a decimal.
pub fn decimal_to_float(unscaled: i128, scale: u8) -> f64 {
    match scale {
        0 => unscaled as f64,
        // Both operands are exact, so the quotient is rounded once.
        ..=18 if unscaled.unsigned_abs() < 1 << 53 => {
            unscaled as i64 as f64 / 10u64.pow(scale.into()) as f64
        }
        _ => format!("{unscaled}e-{scale}").parse().unwrap_or(f64::NAN),
    }
}
