//! The accumulators that a kernel updates, a batch at a time and outside the compiled loop.
//!
//! A fold's state is read as ordinary columns, in the form of Spark's buffer, and a fold takes in
//! either values or those columns. That one form serves for partial results, for merging the tables
//! of several workers, and for spilling.

use crate::DataType;
use serde::{Deserialize, Serialize};

/// Which row a [`Fold::Pick`] keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rule {
    /// The first.
    First,
    /// The last.
    Last,
    /// That with the least key. Of several it is the last, or without a value the first.
    Least,
    /// Likewise that with the greatest.
    Greatest,
}

/// What a kernel keeps for each group. It skips the rows in which an input is NULL.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fold {
    /// The value, which may be NULL, and the key of one row.
    Pick {
        /// Which row.
        rule: Rule,
        /// The type of the value, if there is one.
        value: Option<DataType>,
        /// The type of the key.
        key: DataType,
    },
    /// Of an `f64`: the count, the mean, and the sums of the squares and cubes of its deviations.
    ThirdMoments,
    /// Those, and the sum of their fourth powers.
    FourthMoments,
    /// Of two `f64`: the count, their means, and the sum of the products of their deviations.
    Covariance,
    /// Those, and the sums of the squared deviations of each.
    Correlation,
    /// Of `i64` hashes: the registers of a HyperLogLog sketch, ten to an `i64`.
    DistinctSketch {
        /// The logarithm of their number.
        precision: u8,
    },
    /// Of `i64`: a Bloom filter.
    Bloom {
        /// The version of Spark's format, 1 or 2.
        version: u8,
        /// The bits that a value sets.
        hashes: u16,
        /// The seed of version 2.
        seed: i32,
        /// Its size in 64-bit words.
        words: u32,
    },
    /// The values in their order, or the distinct ones in the order of Spark's set.
    Collect {
        /// Their type.
        element: DataType,
        /// Whether it leaves out repeats.
        distinct: bool,
        /// The type of its state: their array, or binary for Spark's buffer. It merges either.
        column: DataType,
    },
    /// Of numbers that take at most 8 bytes: how often each came, in ascending order.
    Frequencies(DataType),
    /// Of numbers, as `f64` or as the integers that they are stored as: a Greenwald-Khanna summary.
    Quantiles {
        /// A rank may be off by the count over this.
        accuracy: u32,
    },
}

impl Fold {
    /// The columns of its state.
    pub fn parts(self) -> Vec<DataType> {
        match self {
            Fold::Pick { value, key, .. } => value.into_iter().chain([key]).collect(),
            Fold::ThirdMoments | Fold::Covariance => vec![DataType::Float64; 4],
            Fold::Collect { column, .. } => vec![column],
            Fold::FourthMoments => vec![DataType::Float64; 5],
            Fold::Correlation => vec![DataType::Float64; 6],
            Fold::DistinctSketch { precision } => {
                vec![DataType::Int64; (1 << precision.min(MOST_PRECISION)) / 10 + 1]
            }
            Fold::Bloom { .. } | Fold::Frequencies(_) | Fold::Quantiles { .. } => {
                vec![DataType::Binary]
            }
        }
    }

    /// Whether its state depends on the order of its rows, by more than rounding.
    pub fn minds_order(self) -> bool {
        matches!(
            self,
            Fold::Pick { value: Some(_), .. } | Fold::Collect { .. } | Fold::Quantiles { .. }
        )
    }

    /// Whether a plan may ask for its bare state, and its parameters are in range.
    pub(super) fn is_valid(self) -> bool {
        match self {
            Fold::DistinctSketch { precision } => (4..=MOST_PRECISION).contains(&precision),
            Fold::Bloom { version, words, .. } => {
                matches!(version, 1 | 2) && (1..1 << 27).contains(&words)
            }
            Fold::Frequencies(of) => of.is_numeric() && of.width() <= 8,
            Fold::Quantiles { accuracy } => accuracy > 0,
            Fold::Pick { .. } | Fold::Collect { .. } => false,
            _ => true,
        }
    }

    /// Whether it takes in values of these types.
    pub(super) fn takes(self, values: &[DataType]) -> bool {
        use DataType::{Date, Float64, Int64};
        self.is_valid()
            && match (self, values) {
                (Fold::ThirdMoments | Fold::FourthMoments, [Float64])
                | (Fold::Covariance | Fold::Correlation, [Float64, Float64])
                | (Fold::DistinctSketch { .. } | Fold::Bloom { .. }, [Int64]) => true,
                (Fold::Frequencies(of), &[given]) => of == given,
                (Fold::Quantiles { .. }, &[of]) => {
                    of.is_integer() || of.is_timestamp() || matches!(of, Float64 | Date)
                }
                _ => false,
            }
    }
}

/// A larger sketch would take several thousand columns.
const MOST_PRECISION: u8 = 14;
