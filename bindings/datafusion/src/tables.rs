//! How Fusion reads a leaf of a plan: its Parquet files directly, or else DataFusion's stream.

use crate::blocking;
use datafusion::catalog::Session;
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::physical_plan::ParquetSource;
use datafusion::datasource::{source::DataSourceExec, source_as_provider};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::LogicalPlan;
use datafusion::object_store::local::LocalFileSystem;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::{ExecutionPlan, StatisticsArgs, StatisticsContext, execute_stream};
use fusion::core::{Condition, Statistics};
use fusion::parquet::{NameMatching, ParquetTable, ReadOptions, Split};
use fusion::runtime::{ScanRequest, Source};
use fusion::{Field, Operator, Query, ReaderTable, Table};
use futures::StreamExt;
use std::collections::BTreeSet;
use std::{fmt, path::PathBuf, sync::Arc};

/// The name under which a query reads the leaf at `index`.
pub fn name(index: usize) -> String {
    format!("t{index}")
}

/// The columns that a query reads from that leaf.
pub fn columns(query: &Query, index: usize) -> Vec<Field> {
    let (wanted, mut unvisited) = (name(index), vec![query.plan()]);
    while let Some(plan) = unvisited.pop() {
        match plan.operator() {
            Operator::Scan(table) if *table == wanted => return plan.schema().to_vec(),
            _ => unvisited.extend(plan.inputs()),
        }
    }
    Vec::new()
}

#[derive(Clone)]
pub enum Input {
    Parquet(ParquetTable),
    Stream(Arc<dyn ExecutionPlan>),
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.plan().fmt(f)
    }
}

impl Input {
    /// `plan` is how DataFusion would read `leaf`.
    pub async fn of(
        leaf: &LogicalPlan,
        plan: Arc<dyn ExecutionPlan>,
        columns: Vec<Field>,
        session: &dyn Session,
    ) -> Result<Input> {
        let Some(files) = local_parquet_files(leaf, &*plan, session) else {
            return Ok(Input::Stream(plan));
        };
        let options = ReadOptions { names: NameMatching::Exact, ..ReadOptions::default() };
        let table = ParquetTable::from_splits(files.into_iter().map(Split::new).collect(), options);
        // DataFusion also reads files that lack a column or have it in another type.
        blocking(move || {
            match table.check(&ScanRequest { columns, condition: Condition::All(Vec::new()) }) {
                Ok(()) => Ok(Input::Parquet(table)),
                Err(_) => Ok(Input::Stream(plan)),
            }
        })
        .await
    }

    pub fn plan(&self) -> Option<&Arc<dyn ExecutionPlan>> {
        match self {
            Input::Parquet(_) => None,
            Input::Stream(plan) => Some(plan),
        }
    }

    pub fn open(&self, task: &Arc<TaskContext>) -> Result<Arc<dyn Table>> {
        let plan = match self {
            Input::Parquet(table) => return Ok(Arc::new(table.clone())),
            Input::Stream(plan) => plan,
        };
        let statistics = StatisticsContext::new().compute(&**plan, &StatisticsArgs::new())?;
        let rows = statistics.num_rows.get_value().map(|&rows| rows as u64);
        // Fusion's threads are outside the async runtime, so a task polls the stream for them.
        let mut batches = execute_stream(plan.clone(), task.clone())?;
        let mut channel = RecordBatchReceiverStream::builder(plan.schema(), 8);
        let sender = channel.tx();
        channel.spawn(async move {
            while let Some(batch) = batches.next().await
                && sender.send(batch).await.is_ok()
            {}
            Ok(())
        });
        Ok(Arc::new(Counted {
            table: ReaderTable::from_stream(plan.schema(), channel.build()),
            rows,
        }))
    }
}

/// The files of a scan whose rows are just theirs. A listing table has applied each filter on its
/// partitions when it lists them, and leaves every other filter to the operator above.
fn local_parquet_files(
    leaf: &LogicalPlan,
    plan: &dyn ExecutionPlan,
    session: &dyn Session,
) -> Option<BTreeSet<PathBuf>> {
    let LogicalPlan::TableScan(scan) = leaf else { return None };
    let provider = source_as_provider(&scan.source).ok()?;
    let partitions = &provider.downcast_ref::<ListingTable>()?.options().table_partition_cols;
    let (config, _) =
        plan.downcast_ref::<DataSourceExec>()?.downcast_to_file_source::<ParquetSource>()?;
    let (store, local) = (
        session.runtime_env().object_store(&config.object_store_url).ok()?,
        LocalFileSystem::new(),
    );
    let is_read =
        |(name, _): &(String, _)| scan.projected_schema.has_column_with_unqualified_name(name);
    if store.to_string() != local.to_string()
        || scan.skip.is_some()
        || partitions.iter().any(is_read)
    {
        return None;
    }
    let files = config.file_groups.iter().flat_map(|group| group.iter());
    files.map(|file| local.path_to_filesystem(&file.object_meta.location).ok()).collect()
}

/// A stream with DataFusion's estimate of its rows, by which joins are ordered.
struct Counted {
    table: ReaderTable,
    rows: Option<u64>,
}

impl Table for Counted {
    fn scan(&self, request: &ScanRequest, workers: usize) -> fusion::Result<Vec<Box<dyn Source>>> {
        self.table.scan(request, workers)
    }

    fn announce_scan(&self) {
        self.table.announce_scan();
    }

    fn statistics(&self, columns: &[Field]) -> fusion::Result<Statistics> {
        match self.rows {
            None => self.table.statistics(columns),
            rows => Ok(Statistics { rows, ..Statistics::default() }),
        }
    }
}
