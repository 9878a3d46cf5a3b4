//! The layout of keys and aggregate state in a table's records.

use crate::{DataType, Fold, Rule, Scalar};
use serde::{Deserialize, Serialize};

/// How an accumulator takes in a value. All skip NULLs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Combine {
    /// Adds. Integers wrap.
    Add,
    /// Adds in row order, and fails on overflow.
    AddChecked,
    /// Adds, and keeps the next accumulator, an `i64`, at 0 for as long as the sum is good.
    ///
    /// In a group a sum is lost once it leaves its type. Without groups a decimal sum may leave
    /// and return. Spark draws the same line, between state in rows and in local variables.
    AddTracked,
    /// Keeps the least value.
    Min,
    /// Keeps the greatest value.
    Max,
    /// Counts values, and keeps their mean and their squared deviations from it in the next two
    /// accumulators. All three are `f64`. It takes in one value, or the three of another.
    Moments,
    /// One of those two.
    Moment,
    /// Keeps the bits that all values have.
    And,
    /// Keeps the bits that any has.
    Or,
    /// Keeps the bits that an odd number of them have.
    Xor,
    /// Has a kernel keep a state beside the records. This is its first column.
    Fold {
        /// What it keeps.
        fold: Fold,
        /// Whether it takes in the columns of other states, and not values.
        merges: bool,
    },
    /// One of the other columns of that state.
    FoldPart,
}

impl Combine {
    /// The accumulators that it keeps side by side for a total of the type `total`.
    pub(crate) fn parts(self, total: DataType) -> Vec<(Combine, DataType)> {
        match self {
            Combine::AddTracked => vec![(self, total), (Combine::Add, DataType::Int64)],
            Combine::Moments => {
                [self, Combine::Moment, Combine::Moment].map(|how| (how, total)).into()
            }
            Combine::Fold { fold, .. } => {
                let how = [self].into_iter().chain(std::iter::repeat(Combine::FoldPart));
                how.zip(fold.parts()).collect()
            }
            _ => vec![(self, total)],
        }
    }

    /// What does its work in a table of groups, where a loop cannot copy a string.
    pub(crate) fn in_table(self, total: DataType) -> Combine {
        let rule = match self {
            Combine::Min if total.is_view() => Rule::Least,
            Combine::Max if total.is_view() => Rule::Greatest,
            _ => return self,
        };
        Combine::Fold { fold: Fold::Pick { rule, value: None, key: total }, merges: false }
    }

    /// The most values that one update takes: its own, and those of the next accumulators.
    pub(crate) fn inputs(self) -> usize {
        match self {
            Combine::Moments => 3,
            Combine::Fold { fold, .. } => fold.parts().len(),
            Combine::Moment | Combine::FoldPart => 0,
            _ => 1,
        }
    }
}

/// One running value of an aggregation.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Accumulator {
    /// How it takes in a value.
    pub combine: Combine,
    /// Its type.
    pub data_type: DataType,
    /// Its place in a record, in bytes.
    pub offset: u32,
}

impl Accumulator {
    /// Whether a kernel keeps it beside the records. Only then may it be NULL.
    pub fn is_folded(&self) -> bool {
        matches!(self.combine, Combine::Fold { .. } | Combine::FoldPart)
    }

    /// The bytes that it takes in a record.
    pub fn size(&self) -> u32 {
        if self.is_folded() { 0 } else { self.data_type.width().next_multiple_of(8) as u32 }
    }

    /// Its value before any row.
    pub fn initial(&self) -> Scalar {
        match (self.combine, self.data_type.range()) {
            (Combine::Min, Some((_, greatest))) => Scalar::Int(greatest),
            (Combine::Max, Some((least, _))) => Scalar::Int(least),
            (Combine::Min, None) => Scalar::Float(f64::NAN),
            (Combine::Max, None) => Scalar::Float(f64::NEG_INFINITY),
            (Combine::And, _) => Scalar::Int(-1),
            _ => Scalar::Int(0),
        }
    }
}

/// Where one column of a key lies.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct KeyPart {
    /// Its type.
    pub data_type: DataType,
    /// The place of its value, in bytes. A NULL's value is zero.
    pub offset: usize,
    /// The place of a byte that is 1 for NULL, if NULL is a key like any other.
    pub null: Option<usize>,
}

/// A key packed into whole words, so that keys without long strings are equal as words.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct KeyLayout {
    /// The columns.
    pub parts: Vec<KeyPart>,
    /// The size in 8-byte words.
    pub words: usize,
    /// How many strings come first, two words each.
    pub strings: usize,
}

impl KeyLayout {
    /// Lays out columns, each given as its type and whether it needs a byte for NULL.
    pub fn new(columns: &[(DataType, bool)]) -> Self {
        let mut parts: Vec<KeyPart> = columns
            .iter()
            .map(|&(data_type, _)| KeyPart { data_type, offset: 0, null: None })
            .collect();
        let mut widest_first: Vec<&mut KeyPart> = parts.iter_mut().collect();
        widest_first.sort_by_key(|part| {
            std::cmp::Reverse((part.data_type.is_view(), part.data_type.width()))
        });
        let mut size = 0;
        let mut place = |bytes| {
            size += bytes;
            size - bytes
        };
        widest_first.into_iter().for_each(|part| part.offset = place(part.data_type.width()));
        parts
            .iter_mut()
            .zip(columns)
            .for_each(|(part, (_, nullable))| part.null = nullable.then(|| place(1)));
        let strings = parts.iter().filter(|part| part.data_type.is_view()).count();
        KeyLayout { parts, words: size.div_ceil(8), strings }
    }
}

/// A group's record: its key, then its accumulators.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GroupLayout {
    /// The key, which is empty for a global aggregate.
    pub key: KeyLayout,
    /// The accumulators.
    pub accumulators: Vec<Accumulator>,
    /// The size of a record in bytes, a multiple of 8.
    pub stride: u32,
}

impl GroupLayout {
    pub(crate) fn new(
        key: KeyLayout,
        accumulators: impl Iterator<Item = (Combine, DataType)>,
    ) -> Self {
        let mut stride = key.words as u32 * 8;
        let place = |(combine, data_type)| {
            let accumulator = Accumulator { combine, data_type, offset: stride };
            stride += accumulator.size();
            accumulator
        };
        let accumulators = accumulators.map(place).collect();
        GroupLayout { key, accumulators, stride: stride.max(8) }
    }

    /// The layout of a table that takes in the groups of this one.
    pub(crate) fn merging(&self) -> GroupLayout {
        let mut layout = self.clone();
        for accumulator in &mut layout.accumulators {
            if let Combine::Fold { merges, .. } = &mut accumulator.combine {
                *merges = true;
            }
        }
        layout
    }

    /// Whether one worker must see all rows, in their order.
    pub fn minds_order(&self) -> bool {
        let minds = |each: &Accumulator| matches!(each.combine, Combine::Fold { fold, .. } if fold.minds_order());
        self.accumulators.iter().any(minds)
    }
}
