//! Grouping by flags, for which importing and adding up have paths of their own. Plain Rust gives
//! the expected values.

use crate::table;
use fusion::Pipeline;
use fusion::arrow_array::{ArrayRef, Decimal128Array, Int32Array, StringArray, StringViewArray};
use std::collections::BTreeMap;
use std::sync::Arc;

fusion::pipeline! {
    struct Totals { below: i32 }
    from t { flag: Option<String>, price: Option<Decimal<18, 0>>, n: i32 };
    filter n < self.below;
    group by { flag } aggregate { total: sum(price), least: min(n), most: max(n), rows: count() };
}

/// Each stretch of rows has more kinds of flag than the one before.
const FLAGS: [Option<&str>; 12] = [
    Some("R"),
    Some("A"),
    Some("N"),
    None,
    Some(""),
    Some("\0"),
    Some("é"),
    Some("twelve bytes"),
    Some("thirteen bytes"),
    Some("x"),
    Some("y"),
    Some("z"),
];

#[test]
fn every_mix_of_flags_gives_the_same_totals() {
    let row = |row: usize| {
        let mixed = row.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
        let price = (mixed % 1900) as i128 - 900;
        let price = (!mixed.is_multiple_of(11)).then_some(price * 999_999_999_999_999);
        (FLAGS[mixed % (1 + row / 4200)], price, (mixed % 101) as i32 - 1)
    };
    let rows: Vec<_> = (0..4200 * FLAGS.len()).map(row).collect();
    let flags = || rows.iter().map(|row| row.0);
    let forms: [ArrayRef; 2] =
        [Arc::new(StringViewArray::from_iter(flags())), Arc::new(StringArray::from_iter(flags()))];
    let price = Decimal128Array::from_iter(rows.iter().map(|row| row.1));
    let price: ArrayRef = Arc::new(price.with_precision_and_scale(18, 0).unwrap());
    let n: ArrayRef = Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| row.2)));

    // The filter keeps all rows, masks some, or selects a few.
    for below in [100, 80, 20] {
        let mut expected = BTreeMap::new();
        for &(flag, price, n) in rows.iter().filter(|row| row.2 < below) {
            let (total, least, most, count) = *expected.entry(flag).or_insert((0, n, n, 0));
            expected
                .insert(flag, (total + price.unwrap_or(0), n.min(least), n.max(most), count + 1));
        }
        for flag in &forms {
            let columns = [("flag", flag), ("price", &price), ("n", &n)];
            let inputs = table("t", columns.map(|(name, all)| (name, all.clone())));
            let result = Totals { below }.run_typed(inputs, 1).unwrap();
            let totals = result.iter().flat_map(|batch| batch.iter()).map(|row| {
                let total = row.total.unwrap().unscaled;
                (row.flag, (total, row.least.unwrap(), row.most.unwrap(), row.rows))
            });
            assert_eq!(totals.collect::<BTreeMap<_, _>>(), expected, "{}", flag.data_type());
        }
    }
}
