//! Aggregates against the reference. Floats are summed only where any order is exact.

use crate::check::Subject;
use crate::data::integers;
use crate::expressions::case;
use crate::forms::FORMS;

case!(global
    from t { t: Option<i8>, i: Option<i32>, p: Option<Decimal<15, 2>>, w: Option<Decimal<25, 5>> };
    aggregate {
        rows: count(), a: count(t, i), b: sum(t), c: sum(i), d: avg(i), e: sum(p), f: avg(p),
        g: sum(w), h: min(t), i: max(i), j: min(p), k: max(w),
    }
);

case!(global_floats
    from t { i: Option<i32>, d: Option<f64> };
    aggregate { a: sum(i as f64 * 0.25), b: sum(if d > 1e30 { d * d } else { 1 }), c: count(d) }
);

case!(global_extremes
    from t { f: Option<f32>, d: f64, b: Option<bool>, s: Option<String>, t: Option<Timestamp> };
    aggregate {
        a: min(normalize_float(f)), b: max(normalize_float(d)), c: min(b), d: max(b), e: min(s),
        f: max(s), g: min(t),
    }
);

case!(wrapping_sums [legacy] {
    from t { x: i64, y: Option<i64>, z: i64 };
    aggregate { a: sum(x + y + z), b: sum(x * y - z), c: sum((x >= y - z) as i64), d: sum(z) }
});

case!(filtered_revenue
    from t { day: Option<Date>, price: Option<Decimal<15, 2>>, rate: Decimal<4, 2> };
    filter day >= "1969-06-01" && rate.between(-3, 3.5);
    aggregate { revenue: sum(price * rate), late: count().filter(day > "1970-01-01") }
);

case!(only_rows_are_counted
    from t { x: Option<i64> };
    aggregate { rows: count() }
);

case!(pricing_summary
    from t {
        flag: Option<String>, status: String, quantity: Option<Decimal<15, 2>>,
        price: Decimal<9, 2>, discount: Option<Decimal<3, 2>>, tax: Decimal<3, 2>, day: Date,
    };
    filter day <= "1970-12-01" as Date - 90;
    let net = price * (1 - discount);
    group by { flag, status } aggregate {
        a: sum(quantity), b: sum(net), c: sum(net * (1 + tax)), d: avg(quantity), rows: count(),
    }
);

case!(every_function_by_group
    from t { k: Option<i8>, i: Option<i32>, d: Option<f64>, w: Option<Decimal<25, 5>>, s: Option<String> };
    group by { k } aggregate {
        a: sum(i), b: avg(i), c: try_sum(i), d: max(normalize_float(d)), e: avg(w), f: min(w),
        g: min(s), h: max(s).filter(i > 0), i: count(s), j: max(i > 0),
    }
);

/// A test for each type of key.
macro_rules! keys {
    ($($name:ident { $($key:ident: $of:ty),* })*) => {$(
        case!($name from t { $($key: $of,)* x: Option<i32> }; group by { $($key),* } aggregate { n: count(), top: max(x) });
    )*};
}

keys! {
    by_booleans { a: Option<bool>, b: bool }
    by_short_integers { a: Option<i8>, b: Option<i16> }
    by_a_date { a: Option<Date> }
    by_a_long { a: Option<i64> }
    by_longs { a: i64, b: Option<Timestamp>, c: Option<i32> }
    by_floats { a: Option<f32>, b: Option<f64> }
    by_a_short_decimal { a: Decimal<18, 2> }
    by_a_long_decimal { a: Option<Decimal<38, 2>> }
    by_a_string { a: Option<String> }
    by_mixed_keys { a: Option<Binary>, b: Option<i32>, c: String }
}

case!(distinct_computed_keys
    from t { x: Option<i64>, s: Option<String> };
    filter x != 3;
    group by { digit: x % 10, has_a: s.contains("a"), constant: 1 }
);

case!(partial_buffers
    from t { k: Option<i8>, i: Option<i32>, p: Option<Decimal<15, 2>> };
    group by { k } aggregate {
        a: count(i).partial(), b: sum(i).partial(), c: sum(p).partial(), d: avg(p).partial(),
        e: avg(i).partial(), f: try_sum(i).partial(),
    }
);

case!(partial_then_merged_twice
    from t { k: Option<i8>, j: Option<bool>, i: Option<i32>, p: Option<Decimal<15, 2>>, s: Option<String> };
    group by { k, j } aggregate {
        a: count(i).partial(), b: sum(p).partial(), c: avg(p).partial(), d: max(s).partial(),
    };
    group by { k } aggregate {
        a: merge_count(a).partial(), b: merge_sum(b, b.is_empty).partial(),
        c: merge_avg(c, c.count).partial(), d: merge_max(d).partial(),
    };
    aggregate { a: merge_count(a), b: merge_sum(b, b.is_empty), c: merge_avg(c, c.count), d: merge_max(d) }
);

#[test]
fn many_groups() {
    fusion::pipeline! {
        struct Case;
        from t { dense: i64, sparse: i64 };
        group by { dense } aggregate { n: count(), sparse: max(sparse) };
        group by { sparse } aggregate { n: sum(n), dense: min(dense) }
    }
    let rows = integers((0..40_000).map(|row: i64| [row * 7 % 25_013, (row % 15_000) << 40]));
    Subject::of(&Case).matches_on(rows, &FORMS[..2]);
}

#[test]
fn keys_that_ascend_or_stop_ascending_give_the_groups_of_a_map() {
    use crate::keyed::{self, call, literal, long, named};
    const ROWS: i64 = 40_000;
    let shapes: [fn(i64) -> Option<i64>; 5] = [
        |row| Some(row / 3 - 900),
        |row| Some(row % (ROWS / 2)),
        |row| Some(if row == ROWS - 9 { 7 } else { row }),
        |row| Some(row / 2).filter(|_| row != ROWS / 2),
        |row| Some(row / 5000),
    ];
    for (case, key) in shapes.into_iter().enumerate() {
        let rows: Vec<keyed::Row> =
            (0..ROWS).map(|row| [key(row), Some(row % 7), Some(row)]).collect();
        let mut sums = std::collections::BTreeMap::new();
        for row in rows.iter().filter(|row| row[1] > Some(0)) {
            *sums.entry(row[0]).or_insert(0) += row[2].unwrap();
        }
        let expected: keyed::Rows =
            sums.into_iter().map(|(key, sum)| vec![key, Some(sum)]).collect();
        let sum = fusion::Measure::new(
            "sum",
            fusion::AggregateFunction::Sum,
            vec![long(2)],
            fusion::Options::ANSI,
        );
        let kept = keyed::scan("t").filter(call("greater", &[long(1), literal(0)])).unwrap();
        let plan = kept.aggregate(named([long(0)]), vec![sum.unwrap()]).unwrap();
        for threads in [1, 2, 5] {
            let inputs = fusion::Inputs::new().table("t", keyed::table(&rows));
            let actual = keyed::run(plan.clone(), inputs, threads).unwrap();
            assert!(keyed::sorted(actual) == expected, "case {case} on {threads} threads");
        }
    }
}
