//! How a plan is divided, and how tables are read.

use crate::{Answer, Sessions, data};
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Volatility, create_udf};
use std::sync::Arc;
use tempfile::TempDir;

async fn sessions() -> (Sessions, TempDir) {
    let (sessions, folder) = (Sessions::new(), tempfile::tempdir().unwrap());
    data::register(&sessions, folder.path(), &mut fastrand::Rng::with_seed(1)).await;
    (sessions, folder)
}

/// On a runtime of one thread, which any blocking would stop.
#[tokio::test]
async fn files_are_scanned_and_other_tables_streamed() {
    let (sessions, _folder) = sessions().await;
    fusion_datafusion::enable(&sessions.fused);
    let answer =
        sessions.check("SELECT a.id, b.s FROM a JOIN b USING (k) ORDER BY a.id, b.id").await;
    assert!(
        answer.plan.starts_with("FusionExec: fusion_1, parquet_scans=1\n  DataSourceExec"),
        "{}",
        answer.plan
    );
    let analysed =
        Answer::of(&sessions.fused, "EXPLAIN ANALYZE SELECT id FROM a WHERE id < 7").await;
    assert!(analysed.unwrap().rows[0][1].to_string().contains("output_rows=7"));
}

#[tokio::test]
async fn datafusion_runs_the_rest_and_explain_says_why() {
    let (sessions, _folder) = sessions().await;
    let sql = "SELECT initcap(c), n FROM (SELECT c, count(*) n FROM a GROUP BY c)";
    let answer = sessions.check(sql).await;
    assert!(!answer.is_native() && answer.plan.contains("FusionExec"), "{}", answer.plan);
    let notes = sessions.notes(sql).await;
    assert!(notes.starts_with("Fusion runs fusion_1:\n"), "{notes}");
    assert!(
        notes.ends_with("because: not supported: the function \"initcap\" of (string)"),
        "{notes}"
    );
}

#[tokio::test]
async fn an_order_survives_operators_above_it() {
    let (sessions, _folder) = sessions().await;
    sessions.run("SET datafusion.execution.batch_size = 3").await;
    let sql = "SELECT initcap(s), id FROM (SELECT s, id FROM a WHERE id > 1 ORDER BY id DESC LIMIT 30) ORDER BY id DESC";
    assert!(sessions.check(sql).await.plan.contains("FusionExec"));
    assert!(sessions.notes(sql).await.contains("it uses the order of these rows"));
}

#[tokio::test]
async fn a_users_function_is_not_taken_for_a_built_in_one() {
    let (sessions, _folder) = sessions().await;
    for session in sessions.both() {
        let same = Arc::new(|args: &[_]| Ok(Clone::clone(&args[0])));
        session.register_udf(create_udf(
            "upper",
            vec![DataType::Utf8],
            DataType::Utf8,
            Volatility::Immutable,
            same,
        ));
    }
    assert!(!sessions.check("SELECT upper(s) FROM b").await.is_native());
}

#[tokio::test]
async fn statements_and_recursion_keep_working() {
    let (sessions, _folder) = sessions().await;
    sessions.run("CREATE TABLE totals AS SELECT k, sum(m) total FROM a GROUP BY k").await;
    sessions.run("INSERT INTO totals SELECT k + 10, sum(m) FROM b GROUP BY k").await;
    sessions.run("DELETE FROM totals WHERE k = 1").await;
    sessions.run("UPDATE totals SET total = 0 WHERE k = 2").await;
    assert!(sessions.check("SELECT k + 1, total FROM totals").await.rows.len() > 4);
    sessions.check("WITH RECURSIVE r AS (SELECT 1 n UNION ALL SELECT n + 1 FROM r WHERE n < 5) SELECT sum(n) FROM r").await;
    sessions.check("SELECT initcap('a'), (SELECT max(id) FROM a), (SELECT max(id) FROM b) q").await;
}

#[tokio::test]
async fn partitions_and_uneven_files_are_read_as_datafusion_reads_them() {
    let (sessions, folder) = sessions().await;
    let copy = |select: &str, to: &str| {
        format!("COPY ({select}) TO {:?} STORED AS PARQUET", folder.path().join(to))
    };
    sessions.run(&copy("SELECT id, i FROM a", "parts/p=x y/0.parquet")).await;
    sessions.run(&copy("SELECT id, i FROM b", "parts/p=z/0.parquet")).await;
    sessions.run(&copy("SELECT id FROM b", "parts/p=short/0.parquet")).await;
    let location = folder.path().join("parts/");
    let columns = "(id BIGINT, i INT, p VARCHAR) STORED AS PARQUET PARTITIONED BY (p)";
    sessions.run(&format!("CREATE EXTERNAL TABLE parts {columns} LOCATION {location:?}")).await;
    sessions.run("SET datafusion.execution.parquet.pushdown_filters = true").await;
    for (sql, scans) in [
        ("SELECT sum(i) FROM parts WHERE p <> 'short' AND id > 3", 1),
        ("SELECT count(*) FROM parts WHERE p = 'x y'", 1),
        ("SELECT count(i) FROM parts", 0),
        ("SELECT p, sum(id) FROM parts GROUP BY p", 0),
    ] {
        let plan = sessions.check(sql).await.plan;
        assert!(plan.contains(&format!("parquet_scans={scans}")), "{sql}\n{plan}");
    }
}

#[tokio::test]
async fn errors_name_their_cause() {
    let (sessions, _folder) = sessions().await;
    for (sql, cause) in [
        ("SELECT 1 / id FROM a", "division by zero"),
        ("SELECT sqrt(id - 1.0) FROM a", "sqrt of a value outside its domain"),
        ("SELECT substr(s, 1, 5 - id) FROM b", "substring of a negative length"),
    ] {
        assert!(Answer::of(&sessions.plain, sql).await.is_err());
        let error = Answer::of(&sessions.fused, sql).await.err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_limit_stops_a_long_stream() {
    let sql = "SELECT value FROM range(1000000000000) WHERE value % 5000 = 1 LIMIT 3";
    let answer = Answer::of(&Sessions::new().fused, sql).await.unwrap();
    assert!(answer.is_native() && answer.rows.len() == 3, "{}", answer.plan);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_part_runs_under_the_sessions_memory_limit() {
    let sessions = Sessions::new();
    sessions.fused.sql("SET datafusion.runtime.memory_limit = '4M'").await.unwrap();
    let groups = "SELECT value * 7919 % 300007 k, count(*) n FROM range(400000) GROUP BY 1";
    assert!(
        sessions.check(&format!("SELECT sum(k * n), max(n) FROM ({groups})")).await.is_native()
    );
}

#[test]
fn a_deep_expression_is_left_to_datafusion() {
    let check = async {
        let (sessions, _folder) = sessions().await;
        for (depth, is_native) in [(95, true), (105, false)] {
            let sql = format!("SELECT id{} total FROM b WHERE id < 0", " + k".repeat(depth));
            assert_eq!(sessions.check(&sql).await.is_native(), is_native);
        }
    };
    // DataFusion's planner needs this stack. The runtime's own threads keep the usual one.
    let thread = std::thread::Builder::new().stack_size(64 << 20);
    thread
        .spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(check))
        .unwrap()
        .join()
        .unwrap();
}
