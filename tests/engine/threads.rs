//! Sorts and join tables that are large enough to be shared among threads, against the standard
//! library's sorts and maps.

use crate::keyed::*;
use fastrand::Rng;
use fusion::{Inputs, JoinKind, SortOrder};
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[test]
fn a_sort_is_stable_however_its_keys_are_spread() {
    for (keys, spread, nulls) in [(1 << 40, 1 << 20, false), (5, 1, false), (3000, 1 << 40, true)] {
        let mut facts = rows(&mut Rng::with_seed(1), 140_000, keys, spread, nulls);
        // One digit then has most rows, and is divided again.
        facts.iter_mut().skip(50_000).for_each(|row| row[0] = row[0].map(|key| key % 7));
        let inputs = Inputs::new().table("t", table(&facts));
        let mut expected: Rows = facts.iter().map(|row| row.to_vec()).collect();
        expected.sort_by_key(|row| row[0]);
        let plan = scan("t").sort(vec![(long(0), SortOrder::ASCENDING)]).unwrap();
        assert!(run(plan.clone(), inputs.clone(), 3).unwrap() == expected, "{keys} keys");
        let most = plan.limit(0, Some(100_000)).unwrap();
        assert!(run(most, inputs.clone(), 2).unwrap() == expected[..100_000], "{keys} keys");

        expected.sort_by_cached_key(|row| (Reverse(row[0].map(|key| key.to_string())), row[1]));
        let text = (scan("t").column(TEXT).unwrap(), SortOrder::DESCENDING);
        let plan = scan("t").sort(vec![text, (long(1), SortOrder::ASCENDING)]).unwrap();
        assert!(run(plan, inputs, 2).unwrap() == expected, "{keys} keys, by text");
    }
}

#[test]
fn a_join_table_lists_each_key_in_order() {
    // Keys that are near each other get a bitmap, and the others a hash table.
    for (column, spread, is_unique, is_sorted) in [
        (0, 1 << 40, true, false),
        (0, 1 << 40, false, false),
        (0, 1 << 40, false, true),
        (TEXT, 1 << 40, false, false),
        (0, 3, true, true),
        (0, 3, false, true),
        (0, 3, false, false),
    ] {
        let random = &mut Rng::with_seed(2);
        let [few, mut many] =
            [3000, 140_000].map(|count| rows(random, count, 90_000, spread, true));
        if is_unique {
            many.iter_mut().zip(-9000..).for_each(|(row, key)| row[0] = Some(key * spread));
        }
        if is_sorted {
            many.retain(|row| row[0].is_some());
            many.sort_by_key(|row| row[0]);
        }
        let mut by_key = BTreeMap::<_, Vec<Row>>::new();
        many.iter()
            .filter(|row| row[0].is_some())
            .for_each(|row| by_key.entry(row[0]).or_default().push(*row));
        let inputs = Inputs::new().table("l", table(&few)).table("r", table(&many));
        for kind in [JoinKind::Left, JoinKind::Anti] {
            let joined = |row: &Row| {
                nested_loops(
                    kind,
                    &[*row],
                    by_key.get(&row[0]).map_or(&[], Vec::as_slice),
                    |_, _| true,
                )
            };
            let plan = scan("l").join(scan("r"), on(kind, vec![key(column, false)])).unwrap();
            let expected: Rows = few.iter().flat_map(joined).collect();
            assert!(
                run(plan, inputs.clone(), 3).unwrap() == expected,
                "{kind:?} on {column}, {spread} apart"
            );
        }
    }
}
