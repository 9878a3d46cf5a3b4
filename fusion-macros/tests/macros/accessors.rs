//! Typed results, and inputs that do not match.

use crate::table;
use fusion::arrow_array::{Date32Array, Decimal128Array, Int32Array, Int64Array};
use fusion::arrow_array::{RecordBatch, StringArray};
use fusion::pipeline::{Date, Decimal, Timestamp};
use fusion::{Inputs, Pipeline};
use std::sync::Arc;

fusion::pipeline! {
    struct Sales;
    from sales { city: String, n: Option<i64>, price: Decimal<15, 2>, day: Date };
    select { city, n, "unit price": price, r#type: day, iter: n > 1, "1st": "1970-01-02" as Timestamp };
}

fn sales(n: fusion::arrow_array::ArrayRef, cities: [Option<&str>; 2]) -> Inputs {
    let price = Decimal128Array::from(vec![-5, 1250]).with_precision_and_scale(15, 2).unwrap();
    let (city, day) = (StringArray::from(cities.to_vec()), Date32Array::from(vec![0, 10_471]));
    table(
        "sales",
        [("city", Arc::new(city)), ("n", n), ("price", Arc::new(price)), ("day", Arc::new(day))],
    )
}

const CITIES: [Option<&str>; 2] = [Some("Oslo"), Some("Santiago de Compostela")];

#[test]
fn a_batch_has_a_method_and_a_row_a_field_for_each_column() {
    let inputs = sales(Arc::new(Int64Array::from(vec![Some(2), None])), CITIES);
    let [batch] = &Sales.run_typed(inputs.clone(), 1).unwrap()[..] else { panic!("one batch") };
    assert_eq!(batch.unit_price().values(), &[-5, 1250]);
    assert_eq!(batch.city().value(1), "Santiago de Compostela");
    assert_eq!([RecordBatch::from(batch.clone())], Sales.run(inputs, 1).unwrap()[..]);

    let rows: Vec<<Sales as Pipeline>::Row<'_>> = batch.iter().collect();
    assert_eq!((rows[0].city, rows[0].n, rows[0].iter_), ("Oslo", Some(2), Some(true)));
    assert_eq!((rows[1].n, rows[1].iter_), (None, None));
    assert_eq!((rows[0].unit_price, rows[0].r#type), (Decimal { unscaled: -5 }, Date { days: 0 }));
    assert_eq!(rows[0].column_1st, Timestamp { micros: 86_400_000_000 });
    let text = format!("{} {} {}", rows[0].unit_price, rows[1].r#type, rows[1].column_1st);
    assert_eq!(text, "-0.05 1998-09-02 1970-01-02 00:00:00Z");

    let other = batch.project(&[1, 0]).unwrap();
    let refusal = <Sales as Pipeline>::Batch::try_from(other).unwrap_err().to_string();
    assert!(refusal.starts_with(r#"the batch has the columns ["n", "city"]"#), "{refusal}");
}

#[test]
fn an_input_that_does_not_match_is_named() {
    let numbers = || Arc::new(Int64Array::from(vec![1, 2]));
    let cases = [
        (
            sales(Arc::new(Int32Array::from(vec![1, 2])), CITIES),
            r#""n" is Int32, but the query reads it as i64"#,
        ),
        (sales(numbers(), [Some("Oslo"), None]), r#""city" holds a NULL"#),
        (table("sales", [("n", numbers())]), r#"no column "city", only ["n"]"#),
        (table("sale", [("n", numbers())]), r#"needs the table "sales", and was given ["sale"]"#),
    ];
    for (inputs, expected) in cases {
        let message = Sales.run_typed(inputs, 2).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
