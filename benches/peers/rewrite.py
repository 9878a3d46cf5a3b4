"""Writes a Parquet file again, as DuckDB or pyarrow does by default."""

import sys

import duckdb
import pyarrow.parquet as pq

# The rows of a row group in `pyarrow.parquet.write_table`, which would need the table in memory.
PYARROW_GROUP_ROWS = 1024 * 1024

writer, source, target = sys.argv[1:]
if writer == "duckdb":
    duckdb.read_parquet(source).write_parquet(target)
else:
    file = pq.ParquetFile(source)
    with pq.ParquetWriter(target, file.schema_arrow) as output:
        for batch in file.iter_batches(PYARROW_GROUP_ROWS):
            output.write_batch(batch)
