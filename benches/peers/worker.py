"""The peers' side of the protocol that xtask/src/bench/worker.rs describes."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

Rows = Sequence[Sequence[object]]


@dataclass(frozen=True)
class Job:
    """What the command line asks for."""

    runs: int
    threads: int
    memory_gb: int
    files: list[str]
    queries: list[str]

    @staticmethod
    def from_arguments() -> "Job":
        runs, threads, memory_gb, table, *queries = sys.argv[1:]
        files = sorted(str(file) for file in Path(table).glob("*.parquet"))
        return Job(int(runs), int(threads), int(memory_gb), files, queries)

    def measure(self, run: Callable[[str], Rows]) -> None:
        """Times `run` on each query's name, and reports it."""
        for query in self.queries:
            seconds = []
            for _ in range(self.runs):
                start = time.perf_counter()
                rows = run(query)
                seconds.append(time.perf_counter() - start)
            report(query, seconds, rows)


def rows_of(table: pa.Table) -> Rows:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def report(query: str, seconds: list[float], rows: Rows, **more: float) -> None:
    cells = [[c if c is None or isinstance(c, float) else str(c) for c in row] for row in rows]
    print(json.dumps({"query": query, "seconds": seconds, "rows": cells, **more}), flush=True)
