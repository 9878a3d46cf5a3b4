//! Sorts and limits against the reference.

use crate::check::Subject;
use crate::data::{self, Profile};
use crate::expressions::case;
use crate::forms::FORMS;
use fusion::DataType::{self, Boolean, Float64, Int16, Int64};
use fusion::{Expr, Field, Plan, Query, SortOrder};

case!(a_sort_is_stable
    from t { k: Option<i8>, s: Option<String> };
    sort by k
);

case!(by_numbers
    from t { b: Option<bool>, f: Option<f32>, d: Option<f64>, w: Option<Decimal<38, 2>> };
    sort by b.nulls_last(), f.desc(), d, w.desc().nulls_first()
);

case!(by_strings
    from t { s: Option<String>, b: Option<Binary>, x: i64 };
    sort by s.desc(), b, x
);

case!(the_top_by_an_expression
    from t { x: Option<i32>, d: Option<Date>, s: Option<String> };
    filter x != 0;
    sort by (x % 5).desc(), d.year();
    limit 20 offset 3
);

case!(the_top_groups
    from t { k: Option<i16>, x: Option<i32> };
    group by { k } aggregate { total: sum(x) };
    filter total > 0;
    sort by total.desc(), k;
    limit 5
);

case!(a_limit_across_batches
    from t { x: Option<i64>, s: Option<String> };
    filter x != 1;
    limit 4200 offset 30
);

case!(limits_around_a_filter
    from t { x: Option<i64> };
    offset 7;
    limit 300;
    filter x > 0;
    aggregate { rows: count(), top: max(x) }
);

case!(no_rows
    from t { x: Option<i64> };
    limit 0
);

/// Later batches meet the last row so far, which may be NULL or tie with many.
#[test]
fn the_top_by_each_type_and_order() {
    for of in [Boolean, Int16, Float64, DataType::decimal(38, 2).unwrap(), DataType::String] {
        for (descending, nulls_first) in
            [(false, false), (false, true), (true, false), (true, true)]
        {
            let fields = vec![Field::new("k", of, true), Field::new("x", Int64, false)];
            let keys = vec![(Expr::column(0, of), SortOrder { descending, nulls_first })];
            let limit = if descending && nulls_first { 150 } else { 12 };
            let top = Plan::scan("t", fields.clone()).sort(keys).unwrap().limit(0, Some(limit));
            let (subject, mut random) = (
                Subject::jit(Query::new(top.unwrap(), vec![]).unwrap()),
                fastrand::Rng::with_seed(3),
            );
            let stretches =
                [(Profile::Small, 4500), (Profile::Extreme, 4500), (Profile::SmallWithNulls, 900)];
            let rows =
                stretches.map(|(profile, count)| data::rows(&fields, profile, count, &mut random));
            subject.matches_on(rows.concat(), &FORMS[..2]);
        }
    }
}
