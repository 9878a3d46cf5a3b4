"""What the command writes, as other programs read it."""

import json
import math
import struct
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import plans
from command import CommandTest

TEXTS = ["", None, "NULL", 'a "b", c', "line\nbreak\r\n", " padded ", "\ufeffé日本", "\x1b[2J\\"]
FLAT = pa.table(
    {
        "flag": [True, False, None],
        "whole": [-(2**63), 2**63 - 1, None],
        "real": [0.1, -1e300, None],
        "small": pa.array([0.1, 3e38, None], pa.float32()),
        "exact": pa.array([Decimal("9" * 28 + ".0123456789"), Decimal("-0.05"), None]),
        "day": [date(1, 1, 1), date(2024, 2, 29), None],
        "instant": [
            datetime(1969, 12, 31, 23, 59, 59, 1, UTC),
            datetime(2024, 1, 2, tzinfo=UTC),
            None,
        ],
        "wall": [datetime(1900, 3, 1, 12), datetime(9999, 12, 31, 1, 2, 3, 450000), None],
        'a,"b': ["x", "a string of more than twelve bytes", None],
    }
)
NESTED = pa.table(
    {
        "list": [[1.5, None, math.inf], [], None],
        "struct": [{"a": "x", "b": 1}, {"a": None, "b": 2}, None],
        "map": pa.array([[(1, "one")], [], None], pa.map_(pa.int32(), pa.string())),
        "bytes": [b"\x00\xff", b"", None],
    }
)


class Formats(CommandTest):
    def test_binary_formats_hold_every_type(self) -> None:
        readers = {
            "parquet": pq.read_table,
            "arrow": lambda data: pa.ipc.open_file(data).read_all(),
            "arrow-stream": lambda data: pa.ipc.open_stream(data).read_all(),
        }
        for table in [FLAT, NESTED, FLAT.slice(0, 0)]:
            self.given(table)
            for name, read in readers.items():
                written = read(pa.BufferReader(self.result(f"--format {name}")))
                self.assertEqual(written.column_names, table.column_names)
                self.assertEqual(written.to_pylist(), table.to_pylist())

    def test_csv_reads_back(self) -> None:
        self.given(FLAT)
        types = pyarrow.csv.ConvertOptions(column_types=FLAT.schema, strings_can_be_null=True)
        written = pyarrow.csv.read_csv(
            pa.BufferReader(self.result("-f csv")), convert_options=types
        )
        self.assertEqual(written, FLAT)

    def test_csv_keeps_null_and_any_text_apart(self) -> None:
        self.given(pa.table({"text": TEXTS, "x": range(len(TEXTS))}))
        self.result("-o OUT.CSV")
        written = duckdb.read_csv(str(self.folder / "OUT.CSV"), allow_quoted_nulls=False)
        self.assertEqual([text for text, _ in written.fetchall()], TEXTS)

    def test_json_is_exact(self) -> None:
        self.given(FLAT)
        first, second, nulls = json.loads(self.result("-f json"), parse_float=Decimal)
        self.assertEqual([first["exact"], second["exact"]], FLAT["exact"].to_pylist()[:2])
        self.assertEqual(datetime.fromisoformat(first["instant"]), FLAT["instant"][0].as_py())
        self.assertEqual((first["whole"], first["day"]), (-(2**63), "0001-01-01"))
        self.assertEqual(nulls, dict.fromkeys(FLAT.column_names))

    def test_json_has_nested_values_and_no_bare_nan(self) -> None:
        self.given(NESTED.append_column("nan", [[math.nan] * 3]))
        rows = [json.loads(line) for line in self.result("-f jsonl").splitlines()]
        first = [[1.5, None, "Infinity"], {"a": "x", "b": 1}, {"1": "one"}, "00ff", "NaN"]
        self.assertEqual(list(rows[0].values()), first)
        self.assertEqual(list(rows[1].values()), [[], {"a": None, "b": 2}, {}, "", "NaN"])

    def test_repeated_names_lose_no_column(self) -> None:
        columns = plans.select(plans.read(plans.NUMBERS), 1, *map(plans.number, [1, 2, 3]))
        self.given(plans.numbers(1), plans.plan(columns, ["a", "a", "a_1"]))
        expected = [{"a": 1, "a_2": 2, "a_1": 3}]
        self.assertEqual(json.loads(self.result("-f json")), expected)
        written = pq.read_table(pa.BufferReader(self.result("-f parquet")))
        self.assertEqual(written.to_pylist(), expected)

    def test_a_table_is_aligned_and_has_no_control_characters(self) -> None:
        self.given(pa.table({"te\axt": ["日本", "\x1b[2J\n", None], "x": [1, 200, None]}))
        expected = [
            r"te\u{7}xt   |    x",
            r"------------+-----",
            r"日本        |    1",
            r"\u{1b}[2J\n |  200",
            r"NULL        | NULL",
        ]
        self.assertEqual(self.result("").decode().splitlines(), expected)

    def test_an_empty_result_has_its_header(self) -> None:
        self.given(plans.numbers(0))
        written = [self.result(f"-f {name}") for name in ["table", "csv", "json", "jsonl"]]
        self.assertEqual(written, [b"x\n-\n", b"x\n", b"[]\n", b""])

    def test_no_byte_of_a_filtered_row_is_written(self) -> None:
        secret = struct.unpack("<q", b"CANARY!!")[0]
        for hidden in [1, 999]:
            texts: list[str | None] = [
                "CANARY, and long enough to lie outside a view",
                "CANARY",
            ] * hidden
            texts += ["a kept string that is as long as those", None] * (1000 - hidden)
            numbers = [secret] * 2 * hidden + [7, None] * (1000 - hidden)
            keep = [0] * 2 * hidden + [1] * 2 * (1000 - hidden)
            lists = [[text] for text in texts]
            table = pa.table({"keep": keep, "text": texts, "x": numbers, "list": lists})
            condition = plans.call("equal", plans.column(0), plans.number(1))
            kept = plans.where(plans.read(table.schema), condition)
            self.given(table, plans.plan(kept, table.column_names))
            with pa.ipc.new_file(self.folder / "t.ipc.bin", table.schema) as writer:
                writer.write_table(table)
            for source in ["t.parquet", "t.ipc.bin"]:
                for name in ["parquet", "arrow", "arrow-stream", "csv", "json"]:
                    written = self.output(f"run plan --table t={source} -f {name}")
                    self.assertIn(b"a kept string", written)
                    self.assertNotIn(b"CANARY", written)
