//! TPC-H, at a tiny scale.

#[path = "../../../../benches/src/generate/tpch_queries.rs"]
mod tpch_queries;

use crate::{Sessions, data::write_parquet};
use tpchgen::generators as rows;
use tpchgen_arrow as arrow;

const SCALE: f64 = 0.01;

#[tokio::test(flavor = "multi_thread")]
async fn all_queries_run_on_fusion() {
    let (sessions, folder) = (Sessions::new(), tempfile::tempdir().unwrap());
    macro_rules! tables {
        ($($name:literal $generator:ident $reader:ident),*) => {$(
            let path = folder.path().join(concat!($name, ".parquet"));
            let batches = arrow::$reader::new(rows::$generator::new(SCALE, 1, 1));
            write_parquet(&path, &batches.collect::<Result<Vec<_>, _>>().unwrap());
            let create = format!("CREATE EXTERNAL TABLE {} STORED AS PARQUET LOCATION {path:?}", $name);
            sessions.run(&create).await;
        )*};
    }
    tables!(
        "region" RegionGenerator RegionArrow, "nation" NationGenerator NationArrow,
        "supplier" SupplierGenerator SupplierArrow, "customer" CustomerGenerator CustomerArrow,
        "part" PartGenerator PartArrow, "partsupp" PartSuppGenerator PartSuppArrow,
        "orders" OrderGenerator OrderArrow, "lineitem" LineItemGenerator LineItemArrow
    );
    tpch_queries::write(SCALE, folder.path()).unwrap();
    for number in 1..=22 {
        let sql = std::fs::read_to_string(folder.path().join(format!("q{number}.sql"))).unwrap();
        let answer = sessions.check(&sql).await;
        // One line: Fusion has also read every file itself.
        let is_whole = answer.is_native() && answer.plan.lines().count() == 1;
        assert!(is_whole, "Q{number}:\n{}\n{}", answer.plan, sessions.notes(&sql).await);
        assert!(!answer.rows.is_empty(), "Q{number}");
    }
}
