"""SQL on DataFusion, DuckDB or Polars, or DataFusion's plan for it on the `fusion` command."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import datafusion
import duckdb
import polars as pl
import pyarrow as pa
from datafusion.substrait import Producer

from worker import report, rows_of

# Takes SQL, and gives what is timed.
Engine = Callable[[str], Callable[[], pa.Table]]

name, runs, threads, memory_gb, command, data, texts, *queries = sys.argv[1:]
tables = {table.name: table for table in Path(data).iterdir() if table.is_dir()}


def session() -> datafusion.SessionContext:
    config = datafusion.SessionConfig().with_target_partitions(int(threads))
    context = datafusion.SessionContext(config)
    for table, folder in tables.items():
        context.register_parquet(table, folder)
    return context


def on_datafusion() -> Engine:
    context = session()
    return lambda sql: lambda: context.sql(sql).to_arrow_table()


def on_duckdb() -> Engine:
    database = duckdb.connect(config={"threads": threads, "memory_limit": f"{memory_gb}GiB"})
    database.execute(
        "CREATE OR REPLACE MACRO regexp_like(text, pattern) AS regexp_matches(text, pattern)"
    )
    for table, folder in tables.items():
        database.read_parquet(f"{folder}/*.parquet").create_view(table)
    return lambda sql: lambda: database.sql(sql).to_arrow_table()


def on_polars() -> Engine:
    scans = {table: pl.scan_parquet(folder / "*.parquet") for table, folder in tables.items()}
    context = pl.SQLContext(scans)
    return lambda sql: lambda: context.execute(sql).collect(engine="streaming").to_arrow()


def on_fusion() -> Engine:
    context, scratch = session(), tempfile.TemporaryDirectory()

    def prepare(sql: str) -> Callable[[], pa.Table]:
        plan, result = Path(scratch.name, "plan.pb"), Path(scratch.name, "result.arrow")
        optimized = context.sql(sql).optimized_logical_plan()
        plan.write_bytes(Producer.to_substrait_plan(optimized, context).encode())
        options = ["--tables", data, "--threads", threads, "--memory", f"{memory_gb}g"]

        def run() -> pa.Table:
            subprocess.run([command, "run", plan, *options, "--output", result], check=True)
            return pa.ipc.open_file(result).read_all()

        return run

    return prepare


ENGINES = {
    "datafusion": on_datafusion,
    "duckdb": on_duckdb,
    "polars": on_polars,
    "fusion": on_fusion,
}


def measure(engine: Engine, query: str) -> None:
    run, seconds = engine(Path(texts, f"{query}.sql").read_text()), []
    for _ in range(int(runs)):
        start = time.perf_counter()
        answer = run()
        seconds.append(time.perf_counter() - start)
    report(query, seconds, rows_of(answer))


chosen = ENGINES[name]()
for each in queries:
    try:
        measure(chosen, each)
    except Exception as failure:  # An engine may lack a function.
        print(json.dumps({"query": each, "error": str(failure).splitlines()[0]}), flush=True)
