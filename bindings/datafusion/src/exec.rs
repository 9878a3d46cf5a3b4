//! A part of a plan that Fusion runs, as DataFusion sees it: first a table, then an operator.

use crate::tables::{self, Input};
use crate::{Planner, blocking, external};
use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use fusion::{Inputs, Pool, Query, SpillOptions};
use futures::{TryFutureExt, TryStreamExt, stream};
use std::{fmt, sync::Arc};

/// A subtree that Fusion runs. Its query reads each of its `leaves` under [`tables::name`].
#[derive(Debug)]
pub struct Part {
    pub name: String,
    pub query: Query,
    pub leaves: Vec<LogicalPlan>,
    pub original: LogicalPlan,
    pub others: Planner,
}

#[async_trait]
impl TableProvider for Part {
    fn schema(&self) -> SchemaRef {
        self.original.schema().inner().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    /// It is scanned once and whole, after the logical optimiser has run.
    async fn scan(
        &self,
        session: &dyn Session,
        _projection: Option<&[usize]>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut inputs = Vec::new();
        for (index, leaf) in self.leaves.iter().enumerate() {
            let plan = self.others.create_physical_plan(leaf, session).await?;
            let columns = tables::columns(&self.query, index);
            inputs.push(Input::of(leaf, plan, columns, session).await?);
        }
        // Only DataFusion knows which of its operators can work on a stream with no end.
        let is_endless =
            |input: &Input| input.plan().is_some_and(|plan| plan.boundedness().is_unbounded());
        if inputs.iter().any(is_endless) {
            return self.others.create_physical_plan(&self.original, session).await;
        }
        let properties = PlanProperties::new(
            EquivalenceProperties::new(self.schema()),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Both,
            Boundedness::Bounded,
        );
        Ok(Arc::new(FusionExec {
            name: self.name.clone(),
            query: self.query.clone(),
            inputs,
            properties: Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative)),
            metrics: ExecutionPlanMetricsSet::new(),
        }))
    }
}

#[derive(Debug, Clone)]
struct FusionExec {
    name: String,
    query: Query,
    inputs: Vec<Input>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl DisplayAs for FusionExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, native) = (&self.name, self.inputs.len() - self.children().len());
        match format {
            DisplayFormatType::TreeRender => write!(f, "part={name}\nparquet_scans={native}"),
            _ => write!(f, "FusionExec: {name}, parquet_scans={native}"),
        }
    }
}

impl ExecutionPlan for FusionExec {
    fn name(&self) -> &str {
        "FusionExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().filter_map(Input::plan).collect()
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.children().len()]
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut changed = Arc::unwrap_or_clone(self);
        let streams = changed.inputs.iter_mut().filter(|input| input.plan().is_some());
        streams.zip(children).for_each(|(input, child)| *input = Input::Stream(child));
        Ok(Arc::new(changed))
    }

    fn apply_expressions(
        &self,
        _visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (exec, schema) = (self.clone(), self.schema());
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let started = async move {
            let (inputs, query) = (exec.bind(&task)?, exec.query);
            let threads = task.session_config().target_partitions();
            let mut batches = blocking(move || {
                let start = || {
                    fusion::jit::compile(&inputs.plan(&query)?)?.batches(inputs.clone(), threads)
                };
                start().map_err(external)
            })
            .await?;
            let results = stream::poll_fn(move |cx| batches.poll_batch(cx).map(Result::transpose));
            Ok(results.map_err(external))
        };
        let wanted = schema.clone();
        let converted = started.try_flatten_stream().and_then(move |batch| {
            metrics.record_output(batch.num_rows());
            std::future::ready(in_schema(&batch, &wanted))
        });
        Ok(make_cooperative(Box::pin(RecordBatchStreamAdapter::new(schema, converted))))
    }
}

impl FusionExec {
    fn bind(&self, task: &Arc<TaskContext>) -> Result<Inputs> {
        let mut inputs = match task.memory_pool().memory_limit() {
            MemoryLimit::Finite(bytes) => {
                Inputs::new().pool(Pool::new(bytes, SpillOptions::default()))
            }
            _ => Inputs::new(),
        };
        for (index, input) in self.inputs.iter().enumerate() {
            inputs = inputs.table(tables::name(index), input.open(task)?);
        }
        Ok(inputs)
    }
}

/// Gives a result DataFusion's names, and its layouts, signs and units of time.
fn in_schema(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let columns = batch.columns().iter().zip(schema.fields());
    let columns =
        columns.map(|(column, field)| cast_with_options(column, field.data_type(), &strictly));
    let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns.collect::<Result<_, _>>()?,
        &rows,
    )?)
}
