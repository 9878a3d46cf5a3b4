"""The Python module."""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import fusion
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import plans

TOTALS = plans.ROOT / "examples/data/totals.json"
ORDERS: dict[str, Any] = {"city": ["Oslo", "Lima", "Oslo", None], "cents": [500, 700, 400, 1]}
EXPECTED = [("Lima", 700), ("Oslo", 900), (None, 1)]


def rows(result: object) -> list[tuple[object, ...]]:
    return [tuple(row.values()) for row in pa.table(result).to_pylist()]


def reader(batches: Iterable[pa.RecordBatch]) -> pa.RecordBatchReader:
    return pa.RecordBatchReader.from_batches(plans.NUMBERS, batches)


class OnlyAnArray:
    def __init__(self, batch: pa.RecordBatch) -> None:
        self.batch = batch

    def __arrow_c_array__(self) -> Any:
        return self.batch.__arrow_c_array__()


class Module(unittest.TestCase):
    def test_takes_each_library_and_paths(self) -> None:
        table = pa.table(ORDERS)
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        pq.write_table(table, folder / "orders.parquet")
        for source in [
            table,
            pa.record_batch(ORDERS),
            OnlyAnArray(pa.record_batch(ORDERS)),
            table.to_reader(max_chunksize=1),
            table.__arrow_c_stream__(),
            pl.DataFrame(ORDERS),
            pl.DataFrame(ORDERS).with_columns(pl.col("city").cast(pl.Categorical)),
            pl.DataFrame(ORDERS).with_columns(unused=None),
            pd.DataFrame(ORDERS | {"unused": [object()] * 4}),
            duckdb.read_parquet(str(folder / "orders.parquet")),
            folder / "orders.parquet",
            str(folder),
        ]:
            with self.subTest(type(source)):
                result = fusion.run(TOTALS.read_bytes(), {"ORDERS": source}, threads=2)
                self.assertEqual(rows(result), EXPECTED)
        self.assertEqual(rows(fusion.run(str(TOTALS), folder)), EXPECTED)

    def test_each_library_takes_the_result(self) -> None:
        tables = {"orders": pa.table(ORDERS)}
        result = fusion.run(TOTALS, tables)
        self.assertEqual((len(result), result.column_names), (3, ["city", "total"]))
        makers: list[Any] = [lambda: result, lambda: fusion.stream(TOTALS, tables)]
        for make in makers:
            self.assertEqual(pl.DataFrame(make()).rows(), EXPECTED)
            self.assertEqual(duckdb.from_arrow(make()).fetchall(), EXPECTED)
            self.assertEqual(list(pd.DataFrame.from_arrow(make())["total"]), [700, 900, 1])

    def test_nothing_is_copied(self) -> None:
        table = plans.numbers(1000)
        result = pa.table(fusion.run(plans.scan(table.schema), {"t": table}))
        given, returned = (each["x"].chunk(0).buffers()[1].address for each in [table, result])
        self.assertEqual(returned, given)

    def test_a_stream_may_be_scanned_twice(self) -> None:
        batches = iter(plans.numbers(10_000).to_batches(100))
        self.assertEqual(rows(fusion.run(plans.self_join(), {"t": reader(batches)})), [(49995000,)])

    def test_a_query_runs_many_times_on_many_threads(self) -> None:
        query, tables = fusion.Query(plans.at_least()), {"t": plans.numbers(100)}
        self.assertEqual((query.tables, query.parameters), (["t"], {0: "i64"}))
        self.assertEqual(pa.schema(query).names, ["x"])
        with ThreadPoolExecutor(4) as pool:
            counts = pool.map(lambda least: len(query.run(tables, parameters=[least])), range(40))
        self.assertEqual(list(counts), list(range(100, 60, -1)))

    def test_parameters_keep_their_values(self) -> None:
        values: list[Any] = [True, 0.1, Decimal("-1.25"), date(1, 1, 1), "é", b"\xff"]
        values += [datetime(2024, 1, 2, 3, 4, 5, 6, UTC), datetime(2024, 1, 2)]
        taken = [plans.parameter(at, pa.scalar(value).type) for at, value in enumerate(values)]
        plan = plans.plan(plans.select(plans.read(plans.NUMBERS), 1, *taken), list("abcdefgh"))
        for given in [values, [None] * len(values)]:
            result = fusion.run(plan, {"t": plans.numbers(1)}, parameters=dict(enumerate(given)))
            self.assertEqual(rows(result), [tuple(given)])

    def test_a_memory_limit_changes_no_row(self) -> None:
        plan = plans.plan(plans.descending(plans.read(plans.NUMBERS)), ["x"])
        result = pa.table(fusion.stream(plan, {"t": plans.numbers(200_000)}, memory="1m"))
        self.assertEqual(result["x"].to_pylist(), list(reversed(range(200_000))))

    def test_a_stream_is_lazy_and_is_read_once(self) -> None:
        endless = reader(itertools.repeat(plans.numbers(5000).to_batches()[0]))
        stream = fusion.stream(plans.scan(plans.NUMBERS), {"t": endless})
        with pa.RecordBatchReader.from_stream(stream) as batches:
            self.assertEqual(next(batches)["x"][1].as_py(), 1)
        self.assertRaisesRegex(pa.ArrowInvalid, "read already", pa.table, stream)

    def test_errors_are_exceptions_that_name_the_cause(self) -> None:
        def broken() -> Iterator[pa.RecordBatch]:
            yield from plans.numbers(3).to_batches()
            raise KeyError("the source broke")

        scan, table = plans.scan(plans.NUMBERS), {"t": plans.numbers(3)}
        cases: list[tuple[type[Exception], str, Any, Any, Any]] = [
            (fusion.DataError, "division by zero", plans.inverses(1), table, {}),
            (fusion.InvalidError, "plan is empty", b"", table, {}),
            (fusion.UnsupportedError, "ddl", plans.plan({"ddl": {}}, []), table, {}),
            (fusion.InvalidError, 'table "t"', scan, {"u": 1}, {}),
            (fusion.InvalidError, 'column "x"', scan, {"t": pa.table({"y": []})}, {}),
            (fusion.InvalidError, "threads", scan, table, {"threads": 0}),
            (fusion.InvalidError, "not a size", scan, table, {"memory": "lots"}),
            (fusion.InvalidError, "parameter", plans.at_least(), table, {}),
            (fusion.InvalidError, "1.5", plans.at_least(), table, {"parameters": [1.5]}),
            (FileNotFoundError, "gone", scan, {"t": "gone.parquet"}, {}),
            (OSError, "the source broke", scan, {"t": reader(broken())}, {}),
            (TypeError, '"t" must be .* not list', scan, {"t": [1]}, {}),
            (TypeError, "not int", 5, table, {}),
        ]
        for kind, cause, plan, tables, options in cases:
            with self.subTest(cause), self.assertRaisesRegex(kind, cause):
                fusion.run(plan, tables, **options)
        failing = fusion.stream(plans.inverses(1), table)
        self.assertRaisesRegex(pa.ArrowInvalid, "division by zero", pa.table, failing)

    def test_other_threads_go_on_and_ctrl_c_stops_a_run(self) -> None:
        script = """
import contextlib, threading, fusion, plans, polars, pyarrow
plan, tables = plans.endless(), {"t": plans.numbers(1_000_000)}
for read in [None, pyarrow.table, polars.DataFrame]:
    try:
        threading.Timer(0.3, lambda: print("running", flush=True)).start()
        with contextlib.suppress(polars.exceptions.ComputeError):
            read(fusion.stream(plan, tables)) if read else fusion.run(plan, tables)
    except KeyboardInterrupt:
        print("stopped", flush=True)
"""
        command, folder = [sys.executable, "-c", script], Path(__file__).parent
        python = self.enterContext(subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE))
        self.addCleanup(python.kill)
        assert python.stdout
        for _ in range(3):
            self.assertEqual(python.stdout.readline(), b"running\n")
            python.send_signal(signal.SIGINT)
            self.assertEqual(python.stdout.readline(), b"stopped\n")
        self.assertEqual(python.wait(), 0)

    def test_ctrl_c_stops_reading_ahead_for_a_join(self) -> None:
        def interrupted() -> Iterator[pa.RecordBatch]:
            os.kill(os.getpid(), signal.SIGINT)
            yield from itertools.repeat(plans.numbers(1).to_batches()[0])

        with self.assertRaises(KeyboardInterrupt):
            fusion.run(plans.self_join(), {"t": reader(interrupted())})

    def test_pyarrow_is_not_needed(self) -> None:
        script = "import fusion, sys; print(len(fusion.run(sys.stdin.read(), sys.argv[1])))"
        command = [sys.executable, "-S", "-c", script, str(TOTALS.parent)]
        self.assertEqual(subprocess.check_output(command, input=TOTALS.read_bytes()), b"2\n")
