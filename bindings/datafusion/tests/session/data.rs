//! Tables of values at the edges of each type.

use crate::Sessions;
use datafusion::arrow::array::RecordBatch;
use datafusion::parquet::arrow::ArrowWriter;
use fastrand::Rng;
use std::{fs::File, path::Path};

/// Each column's name, its Arrow type, and the text of its values, between bars.
pub const COLUMNS: &[(&str, &str, &str)] = &[
    ("k", "Int32", "0|1|2|3"),
    ("h", "Int8", "0|1|-1|7|127|-128"),
    ("i", "Int32", "0|1|-1|2|-7|15|100|2147483647|-2147483648"),
    ("l", "Int64", "0|1|-1|3|-5|25|4294967296|9223372036854775807|-9223372036854775808"),
    ("u", "UInt32", "0|1|2|4294967295"),
    ("f", "Float64", "0|-0.0|1|-1|0.5|2.5|-1.5|1.005|1e-7|1e20|123456.789|NaN|inf|-inf"),
    ("g", "Float32", "0|1|-2.5|0.1|16777216|1e13|NaN"),
    ("m", "Decimal128(9, 2)", "0|1|-1|0.05|-0.05|2.55|-2.5|9999999.99"),
    ("w", "Decimal128(25, 6)", "0|1.5|-0.000001|3.141593|1234567890123456789.5"),
    ("b", "Boolean", "true|false"),
    (
        "s",
        "Utf8",
        r"|a|A|ab|a b| 12 |-7|1.5|2e3|inf|on|é|ÉßΣ|a%b_c|a\b|2020-02-29|a string of over twelve bytes",
    ),
    ("v", "Utf8View", "|a|b|%|_|a%|é|a string of over twelve bytes"),
    ("c", "Dictionary(Int32, Utf8)", "|a|red|green"),
    ("d", "Date32", "1970-01-01|1969-12-28|2020-02-29|2020-01-31|2021-01-03|1900-03-01"),
    (
        "t",
        "Timestamp(us)",
        "1970-01-01|1969-12-31 23:59:58.000001|2020-01-31 01:02:03.45|2024-12-30 23:59:59.999",
    ),
    ("z", r#"Timestamp(ms, "UTC")"#, "1970-01-01|1969-12-31 23:59:58.5|2020-02-29 12:00:00"),
];

pub fn write_parquet(path: &Path, batches: &[RecordBatch]) {
    let file = File::create(path).unwrap();
    let mut writer = ArrowWriter::try_new(file, batches[0].schema(), None).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.close().unwrap();
}

/// Registers `a` as a Parquet file in `folder`, and `b` in memory. Each has a unique `id`.
pub async fn register(sessions: &Sessions, folder: &Path, random: &mut Rng) {
    for (table, rows) in [("a", 40), ("b", 13)] {
        let mut row = |id| {
            let values = COLUMNS.iter().map(|(_, _, values)| match random.u8(..7) {
                0 => "NULL".into(),
                _ => format!("'{}'", random.choice(values.split('|').collect::<Vec<_>>()).unwrap()),
            });
            format!("({id}, {})", values.collect::<Vec<_>>().join(", "))
        };
        let rows: Vec<_> = (0..rows).map(&mut row).collect();
        let cast = |(at, (name, of, _))| format!("arrow_cast(column{at}, '{of}') {name}");
        let columns: Vec<_> = (2..).zip(COLUMNS.iter().copied()).map(cast).collect();
        let sql =
            format!("SELECT column1 id, {} FROM (VALUES {})", columns.join(", "), rows.join(", "));
        if table == "b" {
            sessions.run(&format!("CREATE TABLE b AS {sql}")).await;
            continue;
        }
        let path = folder.join("a.parquet");
        write_parquet(&path, &sessions.plain.sql(&sql).await.unwrap().collect().await.unwrap());
        sessions.run(&format!("CREATE EXTERNAL TABLE a STORED AS PARQUET LOCATION {path:?}")).await;
    }
}
