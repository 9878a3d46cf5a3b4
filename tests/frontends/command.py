"""Runs the command in a folder of its own."""

import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import plans

FUSION = plans.BUILD / "fusion"


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def given(self, table: pa.Table, plan: bytes | None = None) -> None:
        """Writes the files `t.parquet` and `plan`, which by default reads all of it."""
        pq.write_table(table, self.folder / "t.parquet")
        (self.folder / "plan").write_bytes(plan or plans.scan(table.schema))

    def start(self, arguments: str, **streams: Any) -> subprocess.Popen[bytes]:
        pipes: dict[str, Any] = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command: subprocess.Popen[bytes] = subprocess.Popen(
            [FUSION, *arguments.split()], cwd=self.folder, **pipes | streams
        )
        self.enterContext(command)
        self.addCleanup(command.kill)
        return command

    def output(self, arguments: str, given: bytes = b"") -> bytes:
        command = self.start(arguments)
        printed, errors = command.communicate(given)
        self.assertEqual((command.returncode, errors.decode()), (0, ""))
        return printed

    def result(self, options: str) -> bytes:
        return self.output(f"run plan --tables . {options}")

    def fails(self, arguments: str, status: int, cause: str) -> None:
        command = self.start(arguments)
        printed, errors = command.communicate()
        self.assertRegex(errors.decode().partition("\n\nFor more")[0], f"^error: .*{cause}.*$")
        self.assertEqual((command.returncode, printed), (status, b""))

    def files(self) -> list[str]:
        return sorted(path.name for path in self.folder.iterdir())
