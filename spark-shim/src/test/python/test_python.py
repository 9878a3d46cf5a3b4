"""Compares PySpark's answers with and without Fusion. FUSION_JAR names the plugin's jar."""

import os
import re
import sys
import tempfile
import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

ARROW = "spark.sql.execution.arrow."
FLAT = {
    "truth": "id % 3 = 0",
    "tiny": "tinyint(id % 256 - 128)",
    "small": "smallint(id * 7 - 9000)",
    "number": "int(id * id)",
    "big": "id * -1000000007",
    "single": "float(id / 7)",
    "real": "element_at(array(double('NaN'), -0.0D, double('-inf'), id / 3D), int(id % 4 + 1))",
    "narrow": "cast(id / -8 AS decimal(12, 3))",
    "wide": "cast(id * 123456789012345678901.5 AS decimal(38, 4))",
    "day": "date_add(DATE'1960-01-01', int(id * 9))",
    "instant": "timestamp_micros(id * 987654321987)",
    "clock": "cast(timestamp_micros(id * -987654321987) AS timestamp_ntz)",
    "span": "make_dt_interval(int(id), 1, 2, 3.5)",
    "text": "repeat('aé', int(id % 9))",
    "bytes": "unhex(repeat('ff00', int(id % 11)))",
}
NESTED = {
    "numbers": "slice(array(id, NULL, -id), 1, int(id % 4))",
    "lists": "array(array(text, NULL), NULL, slice(array(text), 1, int(id % 2)))",
    "pairs": "map_filter(map('a', narrow, 'a long key of a map', NULL), (k, v) -> id % 5 > 0)",
    "record": "named_struct('a', truth, 'b', text, 'c', array(wide), 'd', struct(day, real))",
    "records": "array(named_struct('m', map(id, bytes), 't', instant), NULL)",
}
COLUMNS = [*FLAT, *NESTED]


def same(values):  # noqa: ANN001, ANN201 (PySpark would take hints for the kind of UDF)
    return values


def described(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """What Python is given, as text."""
    for batch in batches:
        batch.validate(full=True)
        yield pa.record_batch({"seen": [f"{batch.schema} {batch.to_pydict()}"]})


class PythonSuite(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        os.environ["PYSPARK_PYTHON"] = sys.executable
        folder = cls.enterClassContext(tempfile.TemporaryDirectory())
        settings = {
            "spark.master": "local[2]",
            "spark.driver.host": "127.0.0.1",
            "spark.jars": os.environ["FUSION_JAR"],
            "spark.plugins": "dev.fusion.spark.FusionPlugin",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "OFF",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.session.timeZone": "Asia/Kolkata",
            ARROW + "maxRecordsPerBatch": "170",
        }
        cls.spark = SparkSession.builder.config(map=settings).getOrCreate()
        cls.addClassCleanup(cls.spark.stop)
        rows = cls.spark.range(0, 900, 1, 2)
        for columns in (FLAT, NESTED):
            with_nulls = (
                f"if(pmod(hash(id, '{name}'), 7) = 0, NULL, {value}) AS {name}"
                for name, value in columns.items()
            )
            rows = rows.selectExpr("*", *with_nulls)
        rows.write.parquet(f"{folder}/rows")
        cls.rows = cls.spark.read.parquet(f"{folder}/rows")

    @contextmanager
    def settings(self, settings: dict[str, Any]) -> Iterator[None]:
        before = {key: self.spark.conf.get(key, None) for key in settings}
        for key, value in settings.items():
            self.spark.conf.set(key, value)
        try:
            yield
        finally:
            for key, value in before.items():
                self.spark.conf.unset(key) if value is None else self.spark.conf.set(key, value)

    def check(self, query: Callable[[], DataFrame], node: str) -> None:
        """The rows must be Spark's, and the plan that ran must have `node`."""
        with self.settings({"spark.fusion.enabled": False}):
            expected = sorted(repr(tuple(row)) for row in query().collect())
        frame = query()
        actual = sorted(repr(tuple(row)) for row in frame.collect())
        self.assertEqual(len(actual), len(expected))
        for own, sparks in zip(actual, expected, strict=True):
            self.assertEqual(own, sparks)
        plan = frame._jdf.queryExecution().executedPlan().toString().split("Initial Plan")[0]
        self.assertRegex(plan, rf"\b{node}\b")
        if node.startswith("Fusion"):
            # Only the query's result and those of its subqueries are rows.
            self.assertEqual(plan.count("ColumnarToRow"), max(1, plan.count("Final Plan")), plan)

    def check_error(self, query: Callable[[], DataFrame], message: str) -> None:
        for enabled in (False, True):
            with (
                self.settings({"spark.fusion.enabled": enabled}),
                self.assertRaisesRegex(Exception, re.escape(message)),
            ):
                query().collect()

    def through(self, udf: Callable[..., Any], **options: Any) -> DataFrame:
        """Each column beside what a UDF makes of it, with a stage above."""
        types = self.rows.schema
        results = [udf(same, types[name].dataType, **options)(name) for name in COLUMNS]
        return self.rows.select("*", *results).withColumn("next", f.col("id") + 1)

    def test_scalar_udfs_over_all_types(self) -> None:
        self.check(lambda: self.through(f.arrow_udf), "FusionArrowEvalPython")
        self.check(lambda: self.through(f.pandas_udf), "FusionArrowEvalPython")
        self.check(lambda: self.through(f.udf, useArrow=True), "FusionArrowEvalPython")

    def test_pickled_udfs_stay_sparks(self) -> None:
        self.check(lambda: self.through(f.udf, useArrow=False), "BatchEvalPython")

    def test_arguments_of_every_form(self) -> None:
        minus = f.arrow_udf(lambda a, b: pc.subtract(a, b), "long")
        twice = f.arrow_udf(lambda a: pc.add(a, a), "long")
        seven = f.udf(lambda: 7, "int", useArrow=True)
        top = self.rows.agg(f.max("id")).scalar()
        key = f.col("id")
        results = [minus(b=key * 2, a=f.lit(5).cast("long")), twice(twice(key)), minus(key, top)]
        results += [twice(minus(key, key) + f.floor(f.rand(1) * 9)), seven()]
        self.check(lambda: self.rows.select(*results), "FusionArrowEvalPython")
        self.check(lambda: self.rows.select(seven()), "FusionArrowEvalPython")
        for adaptive in (False, True):
            with self.settings({"spark.sql.adaptive.enabled": adaptive}):
                self.check(
                    lambda: self.rows.where(twice(key) > 9).groupBy(twice(key % 3)).count(),
                    "FusionArrowEvalPython",
                )

    def test_shuffles_of_different_udfs_are_not_reused(self) -> None:
        def counted(by: int) -> DataFrame:
            key = f.arrow_udf(lambda a: pc.divide(a, by), "long")("id").alias("key")
            return self.rows.groupBy(key).count()

        self.check(lambda: counted(90).union(counted(200)), "FusionArrowEvalPython")

    def test_held_rows_spill_while_a_udf_reads_all_its_input(self) -> None:
        @f.arrow_udf("long")
        def backwards(arrays: Iterator[pa.Array]) -> Iterator[pa.Array]:
            yield pa.concat_arrays(list(arrays))[::-1]

        def query() -> DataFrame:
            rows = self.spark.range(0, 200000, 1, 1).selectExpr("id", "sha2(string(id), 512) s")
            return rows.agg(f.bit_xor(f.xxhash64("s", backwards("id"))))

        with self.settings({"spark.fusion.taskMemory": "1m", ARROW + "maxRecordsPerBatch": 9000}):
            self.check(query, "FusionArrowEvalPython")

    def test_python_is_given_sparks_batches(self) -> None:
        for settings in (
            {},
            {ARROW + "useLargeVarTypes": True, ARROW + "compression.codec": "zstd"},
            {ARROW + "maxRecordsPerBatch": 0, ARROW + "compression.codec": "lz4"},
        ):
            with self.settings(settings):
                self.check(
                    lambda: self.rows.mapInArrow(described, "seen string"), "FusionMapInArrow"
                )
        with self.settings({ARROW + "maxBytesPerBatch": 1}):
            few = self.rows.where("id < 9")
            self.check(lambda: few.mapInArrow(described, "seen string"), "FusionMapInArrow")

    def test_map_over_all_types(self) -> None:
        def sliced(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                yield from (batch.slice(3, 0), batch.slice(3, 50), batch.slice(53))

        rows, schema = self.rows, self.rows.schema
        self.check(lambda: rows.mapInPandas(same, schema).where("id > 3"), "FusionMapInPandas")
        self.check(lambda: rows.where("id % 2 > 1").mapInArrow(same, schema), "FusionMapInArrow")
        for large in (False, True):
            with self.settings({ARROW + "useLargeVarTypes": large}):
                self.check(lambda: rows.mapInArrow(sliced, schema), "FusionMapInArrow")

    def test_groups(self) -> None:
        def summary(key: Any, group: pd.DataFrame) -> pd.DataFrame:
            return pd.DataFrame({"key": [repr(key)], "ids": [sorted(group.id)]})

        rows, schema = self.rows, self.rows.schema
        for keys in (["truth"], ["text", f.col("id") % 3], []):
            groups = rows.select("id", "truth", "text").groupBy(*keys)
            self.check(
                lambda own=groups: own.applyInPandas(summary, "key string, ids array<long>"),
                "FusionFlatMapGroupsInPandas",
            )
        # Without AQE, a partition that has no rows gets a task too. Results must be in UTC.
        with self.settings(
            {"spark.sql.adaptive.enabled": False, "spark.sql.session.timeZone": "UTC"}
        ):
            for groups in (rows.groupBy("bytes"), rows.where("id = 1").groupBy("id")):
                self.check(
                    lambda own=groups: own.applyInArrow(same, schema), "FusionFlatMapGroupsInArrow"
                )
        self.check(
            lambda: rows.groupBy("truth").applyInPandas(same, schema), "FusionFlatMapGroupsInPandas"
        )
        self.check(
            lambda: (
                rows.select("id", "real").groupBy("real").applyInArrow(same, "id long, real double")
            ),
            "FlatMapGroupsInArrow",
        )

    def test_results_that_are_not_as_declared(self) -> None:
        amounts = self.rows.select("narrow", "day")
        self.check(
            lambda: amounts.mapInArrow(same, "narrow decimal(20, 1), day int"), "FusionMapInArrow"
        )
        self.check_error(lambda: amounts.mapInArrow(same, "narrow long"), "getLong")
        with self.settings({ARROW + "pyspark.validateSchema.enabled": True}):
            self.check_error(lambda: amounts.mapInArrow(same, "a long"), "ARROW_TYPE_MISMATCH")

    def test_errors(self) -> None:
        failing = f.pandas_udf(lambda values: values.no_such_thing, "long")
        self.check_error(lambda: self.rows.select(failing("id")), "no_such_thing")
        copy = f.arrow_udf(same, "double")
        self.check_error(lambda: self.rows.select(copy(1 / f.col("id"))), "DIVIDE_BY_ZERO")

    def test_collecting(self) -> None:
        def collected(enabled: bool) -> tuple[pd.DataFrame, str]:
            with self.settings({"spark.fusion.enabled": enabled, ARROW + "pyspark.enabled": True}):
                rows = self.rows.where("id > 3").orderBy("id")
                answers = rows.toPandas(), repr(rows.toArrow().to_pydict())
                plan = rows._jdf.queryExecution().executedPlan().toString()
                self.assertEqual("FusionToArrow" in plan, enabled)
                return answers

        (own, own_arrow), (sparks, sparks_arrow) = collected(True), collected(False)
        self.assertEqual(own.to_csv(), sparks.to_csv())
        self.assertEqual(own_arrow, sparks_arrow)

    def test_duckdb_reads_what_is_written(self) -> None:
        def read(enabled: bool, codec: str) -> list[tuple[Any, ...]]:
            options = {"compression": codec, "parquet.page.row.count.limit": "50"}
            with (
                self.settings({"spark.fusion.enabled": enabled}),
                tempfile.TemporaryDirectory() as folder,
                duckdb.connect(config={"autoinstall_known_extensions": False}) as reader,
            ):
                self.rows.write.options(**options).parquet(folder, "overwrite", "truth")
                files = f"'{folder}/*/*.parquet'"
                writers = reader.sql(f"SELECT created_by FROM parquet_file_metadata({files})")
                self.assertEqual({"fusion" in name for (name,) in writers.fetchall()}, {enabled})
                rows = f"SELECT CAST(own AS VARCHAR) FROM {files} AS own ORDER BY id"
                return reader.sql(rows).fetchall()

        expected = read(False, "snappy")
        self.assertEqual(len(expected), 900)
        for codec in ("snappy", "zstd"):
            self.assertEqual(read(True, codec), expected)


if __name__ == "__main__":
    unittest.main(warnings="ignore")
