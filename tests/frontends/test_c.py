"""Compiles the C programs against the header and the library, and runs them."""

import subprocess
import tempfile
import unittest
from pathlib import Path

import pyarrow.parquet as pq

import plans


class C(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def output(self, source: str, *arguments: Path) -> str:
        program, include = self.folder / "program", plans.ROOT / "bindings/c/include"
        strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{include}"]
        library = [f"-L{plans.BUILD}", "-lfusion_c", f"-Wl,-rpath,{plans.BUILD}"]
        subprocess.check_call(["cc", *strict, plans.ROOT / source, *library, "-o", program])
        return subprocess.check_output([program, *arguments], cwd=self.folder, text=True)

    def test_the_example(self) -> None:
        printed = self.output("bindings/c/example.c", plans.ROOT / "examples/data/totals.json")
        self.assertEqual(printed, "Lima 700\nOslo 900\n")

    def test_the_rules_for_ownership_and_errors(self) -> None:
        pq.write_table(plans.numbers(100_000), self.folder / "t.parquet")
        (self.folder / "at_least").write_bytes(plans.at_least())
        (self.folder / "inverses").write_bytes(plans.inverses(1))
        (self.folder / "endless").write_bytes(plans.endless())
        self.assertEqual(self.output("tests/frontends/rules.c"), "")
