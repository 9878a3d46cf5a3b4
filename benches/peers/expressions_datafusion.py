"""The expression queries on DataFusion, over Arrow batches in memory."""

import datafusion
import pyarrow.parquet as pq

from expressions_sql import sql
from worker import Job, rows_of

job = Job.from_arguments()
context = datafusion.SessionContext(datafusion.SessionConfig().with_target_partitions(job.threads))
context.register_record_batches("numbers", [pq.read_table(job.files).to_batches(8192)])
texts = {query: sql(query, "/") for query in job.queries}
job.measure(lambda query: rows_of(context.sql(texts[query]).to_arrow_table()))
