//! Compares sessions that use Fusion with plain ones.

mod behaviour;
mod data;
mod fuzz;
mod queries;
mod tpch;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::physical_plan::{collect, displayable};
use datafusion::prelude::{SessionConfig, SessionContext};
use std::cmp::Ordering;

/// The same tables, without and with Fusion.
struct Sessions {
    plain: SessionContext,
    fused: SessionContext,
}

struct Answer {
    schema: SchemaRef,
    rows: Vec<Vec<ScalarValue>>,
    /// The physical plan, as text.
    plan: String,
}

impl Answer {
    async fn of(session: &SessionContext, sql: &str) -> Result<Answer> {
        let frame = session.sql(sql).await?;
        let (schema, plan) = (frame.schema().inner().clone(), frame.create_physical_plan().await?);
        let text = displayable(&*plan).indent(false).to_string();
        let batches = collect(plan, session.task_ctx()).await?;
        let row = |batch: &RecordBatch, row| {
            batch.columns().iter().map(|column| ScalarValue::try_from_array(column, row)).collect()
        };
        let rows = batches.iter().flat_map(|own| (0..own.num_rows()).map(move |at| row(own, at)));
        Ok(Answer { schema, rows: rows.collect::<Result<_>>()?, plan: text })
    }

    /// Whether Fusion ran all but the reading of tables.
    fn is_native(&self) -> bool {
        self.plan.starts_with("FusionExec")
    }

    /// The first difference from `expected`. Only a query that ends in ORDER BY promises an order.
    fn difference(&mut self, mut expected: Answer, sql: &str) -> Option<String> {
        if !sql.rsplit(')').next().is_some_and(|end| end.to_uppercase().contains("ORDER BY")) {
            for rows in [&mut self.rows, &mut expected.rows] {
                rows.sort_by(|a, b| {
                    let orders = a.iter().zip(b).map(|(a, b)| order(a, b));
                    orders.into_iter().find(|own| own.is_ne()).unwrap_or(Ordering::Equal)
                });
            }
        }
        let differs = |(a, b): &(&Vec<_>, &Vec<_>)| a.iter().zip(*b).any(|(a, b)| !is_near(a, b));
        match self.rows.iter().zip(&expected.rows).find(differs) {
            _ if self.schema != expected.schema => Some("the schema differs".into()),
            _ if self.rows.len() != expected.rows.len() => {
                Some(format!("{} rows, not {}", self.rows.len(), expected.rows.len()))
            }
            rows => rows.map(|(given, expected)| format!("{given:?}\n  not {expected:?}")),
        }
    }
}

fn float(value: &ScalarValue) -> Option<f64> {
    match value {
        ScalarValue::Float32(number) => number.map(f64::from),
        ScalarValue::Float64(number) => *number,
        _ => None,
    }
}

fn order(a: &ScalarValue, b: &ScalarValue) -> Ordering {
    let normal = |x: f64| if x.is_nan() { f64::NAN } else { x + 0.0 };
    match (float(a), float(b)) {
        (Some(a), Some(b)) => normal(a).total_cmp(&normal(b)),
        _ => a.partial_cmp(b).unwrap(),
    }
}

/// Floats may have been added in another order.
fn is_near(a: &ScalarValue, b: &ScalarValue) -> bool {
    let near = |(a, b): (f64, f64)| (a - b).abs() <= 1e-9 * a.abs().min(b.abs()).max(1.0);
    a.data_type() == b.data_type()
        && (order(a, b).is_eq() || float(a).zip(float(b)).is_some_and(near))
}

impl Sessions {
    fn new() -> Self {
        let session =
            || SessionContext::new_with_config(SessionConfig::new().with_target_partitions(2));
        let (plain, fused) = (session(), session());
        fusion_datafusion::enable(&fused);
        Sessions { plain, fused }
    }

    fn both(&self) -> [&SessionContext; 2] {
        [&self.plain, &self.fused]
    }

    async fn run(&self, statement: &str) {
        for session in self.both() {
            session.sql(statement).await.unwrap().collect().await.unwrap();
        }
    }

    /// Fusion's answer, which must be DataFusion's.
    async fn check(&self, sql: &str) -> Answer {
        let mut given = Answer::of(&self.fused, sql).await.unwrap();
        let difference = given.difference(Answer::of(&self.plain, sql).await.unwrap(), sql);
        assert_eq!(difference, None, "{sql}");
        given
    }

    /// What EXPLAIN says about Fusion.
    async fn notes(&self, sql: &str) -> String {
        let explained = Answer::of(&self.fused, &format!("EXPLAIN {sql}")).await.unwrap();
        explained.rows.last().unwrap()[1].to_string()
    }
}
