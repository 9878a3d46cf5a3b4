//! Runs DataFusion's queries on Fusion.
//!
//! ```
//! use datafusion::prelude::SessionContext;
//!
//! # #[tokio::main]
//! # async fn main() -> datafusion::error::Result<()> {
//! let session = SessionContext::new();
//! fusion_datafusion::enable(&session);
//!
//! session.sql("CREATE TABLE sales (price INT) AS VALUES (3), (4)").await?;
//! session.sql("SELECT sum(price) FROM sales").await?.show().await?;
//! # Ok(())
//! # }
//! ```
//!
//! The largest parts of each plan that Fusion supports run on it, and DataFusion runs the rest.
//! `EXPLAIN` has a row that says which, and why.

mod exec;
mod split;
mod substrait;
mod tables;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::catalog::Session;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SessionStateBuilder, context::QueryPlanner};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::SessionContext;
use std::any::Any;
use std::sync::Arc;

/// Makes a session, and its clones, run what they can on Fusion. Calling it again changes nothing.
pub fn enable(session: &SessionContext) {
    let shared = session.state_ref();
    let mut state = shared.write();
    let planner = state.query_planner().clone();
    if !(&*planner as &dyn Any).is::<FusionPlanner>() {
        *state = SessionStateBuilder::new_from_existing(state.clone())
            .with_session_id(state.session_id().to_owned())
            .with_query_planner(Arc::new(FusionPlanner { others: planner }))
            .build();
    }
}

/// The planner that a session had before, which plans all that Fusion does not run.
type Planner = Arc<dyn QueryPlanner + Send + Sync>;

#[derive(Debug)]
struct FusionPlanner {
    others: Planner,
}

#[async_trait]
impl QueryPlanner for FusionPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (original, others) = (plan.clone(), self.others.clone());
        let (divided, notes) = blocking(move || split::divide(original, &others)).await?;
        let physical = self.others.create_physical_plan(&divided, session).await?;
        if !matches!(plan, LogicalPlan::Explain(_)) {
            return Ok(physical);
        }
        let schema = physical.schema();
        let mut rows = collect(physical, session.task_ctx()).await?;
        let cell = |text: &str| -> ArrayRef { Arc::new(StringArray::from(vec![text])) };
        rows.push(RecordBatch::try_new(schema.clone(), vec![cell("fusion"), cell(&notes)])?);
        Ok(MemorySourceConfig::try_new_exec(&[rows], schema, None)?)
    }
}

/// Does work that reads files or takes long, without holding up the async runtime.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| DataFusionError::ExecutionJoin(error.into()))?
}

fn external(error: fusion::Error) -> DataFusionError {
    DataFusionError::External(error.into())
}
