"""The command's plans, tables, parameters and errors."""

import json
import re
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq

import plans
from command import CommandTest

DATA = plans.ROOT / "fusion-substrait/tests/data"


class Inputs(CommandTest):
    def test_a_binary_plan_from_standard_input(self) -> None:
        (self.folder / "LineItem.PARQUET").symlink_to(DATA / "lineitem.parquet")
        written = self.output("run - --tables . -f csv", (DATA / "q06-datafusion.pb").read_bytes())
        answer = Decimal((DATA / "q06-datafusion.txt").read_text()).scaleb(-4)
        self.assertEqual(written.decode().splitlines()[1], str(answer))

    def test_json_as_editors_and_shells_save_it(self) -> None:
        text = json.dumps(json.loads(plans.scan(plans.NUMBERS)), indent=1).replace("\n", "\r\n")
        for plan in [text.encode("utf-8-sig"), text.encode("utf-16"), f"\n{text}".encode()]:
            self.given(plans.numbers(2), plan)
            self.assertEqual(self.result("-f csv"), b"x\n0\n1\n")

    def test_arrow_files_and_streams_keep_their_order(self) -> None:
        self.given(plans.numbers(0))
        table = plans.numbers(100_000).add_column(0, "unused", pa.nulls(100_000))
        expected = "".join(f"{x}\n" for x in ["x", *range(100_000)]).encode()
        for new, codec in [(pa.ipc.new_file, "lz4"), (pa.ipc.new_stream, "zstd")]:
            options = pa.ipc.IpcWriteOptions(compression=codec)
            with new(self.folder / "data", table.schema, options=options) as writer:
                writer.write_table(table, max_chunksize=7000)
            self.assertEqual(self.output("run plan --table T=data -f csv --threads 3"), expected)
        stream = (self.folder / "data").read_bytes()
        self.assertEqual(self.output("run plan --table t=/dev/stdin -f csv", stream), expected)
        (self.folder / "plan").write_bytes(plans.self_join())
        for source, given in [("data", b""), ("/dev/stdin", stream)]:
            written = self.output(f"run plan --table t={source} -f csv", given)
            self.assertEqual(written, b"total\n4999950000\n")
        (self.folder / "data").write_bytes(stream[:-100])
        self.fails("run plan --table t=data", 1, "data: the file is damaged")

    def test_partitioned_folders_among_clutter(self) -> None:
        table = pa.table({"x": [1, 2, 3], "year": [2023, 2024, None]})
        (self.folder / "plan").write_bytes(plans.scan(table.schema, "shop.t"))
        for kind in ["parquet", "arrow"]:
            folder = self.folder / kind / "T"
            options = {"format": kind, "partitioning": ["year"], "partitioning_flavor": "hive"}
            pyarrow.dataset.write_dataset(table, folder, **options)
            for name in ["_SUCCESS", ".x.crc", "part.crc", "README.md", "../other.parquet"]:
                (folder / name).write_text("no data")
            written = self.output(f"run plan --tables {kind} -f csv")
            self.assertEqual(written, b"x,year\n1,2023\n2,2024\n3,\n")

    def test_parameters(self) -> None:
        types = [pa.date32(), pa.decimal128(5, 2), pa.string(), pa.int64()]
        values = [plans.parameter(at, of) for at, of in enumerate(types)]
        plan = plans.plan(plans.select(plans.read(plans.NUMBERS), 1, *values), list("abcd"))
        self.given(plans.numbers(1), plan)
        given = "--param 0=2024-02-29 --param 2=a=b --null 3"
        written = pq.read_table(pa.BufferReader(self.result(f"{given} --param 1=1.5 -f parquet")))
        expected = {"a": date(2024, 2, 29), "b": Decimal("1.50"), "c": "a=b", "d": None}
        self.assertEqual(written.to_pylist(), [expected])
        self.fails(f"run plan --tables . {given}", 2, "give --param 1=VALUE")
        self.fails(f"run plan --tables . {given} --param 1=1.555", 2, "1.555.*decimal")
        self.fails(f"run plan --tables . {given} --param 9=1", 2, "no parameter")

    def test_errors_name_their_cause(self) -> None:
        self.given(plans.numbers(3), plans.inverses(1))
        pq.write_table(pa.table({"y": [1]}), self.folder / "y.parquet")
        (self.folder / "sql").write_text("SELECT 1")
        (self.folder / "lacking").write_bytes(plans.plan({"ddl": {}}, []))
        for arguments, status, cause in [
            ("run plan --tables .", 1, "division by zero"),
            ("run missing", 1, "missing: No such file"),
            ("run sql", 1, "reads no SQL"),
            ("run t.parquet", 1, "this is a table"),
            ("run lacking", 3, "not supported.*ddl"),
            ("run plan", 2, "give --table t=PATH"),
            ("run plan --table t=gone", 1, "gone: No such file"),
            ("run plan --table t=sql", 1, "neither Parquet nor Arrow"),
            ("run plan --table t=y.parquet", 1, 'y.parquet.*"x"'),
            ("run plan --table t=a --table t=b", 2, "given twice"),
            ("run plan --threads 0", 2, "1 to 1024 threads"),
            ("run plan --memory 512", 2, "with its unit"),
            ("run plan --tables . -o out.xlsx", 2, "give --format"),
            ("run plan --tables . -o gone/out.csv", 1, "cannot write gone/out.csv"),
        ]:
            with self.subTest(arguments):
                self.fails(arguments, status, cause)
        (self.folder / "t").mkdir()
        self.fails("run plan --tables .", 1, "could be ./t or ./t.parquet")

    def test_explain_needs_no_tables(self) -> None:
        (self.folder / "plan").write_bytes(plans.self_join())
        shown = [self.output(f"explain plan --show {what}") for what in ["pipelines", "ir", "asm"]]
        self.assertEqual(self.output("explain plan"), shown[0])
        self.assertIn(b'pipeline 0: scan "t"', shown[0])
        self.assertGreater(len(shown[1]), len(shown[0]))
        self.assertRegex(shown[2], rb"\n +ret")
        self.assertIn(b"join Inner", self.output("explain plan --show plan"))

    def test_analyze_counts_rows(self) -> None:
        self.given(plans.numbers(1000), plans.at_least())
        written = self.output("explain plan --tables . --param 0=900 --analyze")
        self.assertRegex(written, rb"\n +0 \| t +\| +1000 \| +100 \| +\d+\.\d{3}\n")

    def test_a_memory_limit_spills(self) -> None:
        self.given(
            plans.numbers(300_000), plans.plan(plans.descending(plans.read(plans.NUMBERS)), ["x"])
        )
        written = pq.read_table(pa.BufferReader(self.result("--memory 2m -f parquet")))
        self.assertEqual(written["x"].to_pylist(), list(reversed(range(300_000))))
        analysis = self.output("explain plan --tables . --memory 2m --analyze").decode()
        self.assertGreater(float(re.findall(r"(\S+) MB spilled", analysis)[0]), 0)
