"""The expression queries on DuckDB, over a table of its own, which is faster than Arrow."""

import duckdb

from expressions_sql import sql
from worker import Job

job = Job.from_arguments()
database = duckdb.connect(config={"threads": job.threads})
database.read_parquet(job.files).to_table("numbers")
texts = {query: sql(query, "//") for query in job.queries}
job.measure(lambda query: database.sql(texts[query]).fetchall())
