"""Compiles Substrait plans to machine code, and runs them on Arrow data and Parquet files."""

from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from os import PathLike
from typing import Protocol, TypeAlias, final

__all__ = [
    "DataError",
    "Error",
    "InvalidError",
    "Query",
    "Result",
    "Stream",
    "UnsupportedError",
    "__version__",
    "run",
    "stream",
]
__version__: str

class _ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...

class _ArrowArray(Protocol):
    def __arrow_c_array__(self) -> tuple[object, object]: ...

_Plan: TypeAlias = bytes | bytearray | memoryview | str | PathLike[str]
_Path: TypeAlias = str | PathLike[str]
_Tables: TypeAlias = Mapping[str, _ArrowStream | _ArrowArray | _Path] | _Path
_Value: TypeAlias = bool | int | float | Decimal | date | str | bytes | None
_Parameters: TypeAlias = Mapping[int, _Value] | Sequence[_Value]

class Error(Exception):
    """The base of Fusion's own exceptions. A failure to read or to spill is an OSError."""

class InvalidError(Error):
    """A plan, schema, parameter or file is wrong."""

class UnsupportedError(Error):
    """Fusion lacks something that a plan or table uses."""

class DataError(Error):
    """A row has no result, such as a division by zero."""

@final
class Result:
    """A whole result in memory, for pyarrow.table, polars.DataFrame or any reader of Arrow."""

    @property
    def column_names(self) -> list[str]: ...
    @property
    def num_rows(self) -> int: ...
    def __len__(self) -> int: ...
    def __arrow_c_schema__(self) -> object: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...

@final
class Stream:
    """A result that is computed as it is read, once."""

    def __arrow_c_schema__(self) -> object: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...

@final
class Query:
    """A compiled plan, which any thread may run any number of times."""

    def __new__(cls, plan: _Plan) -> Query: ...
    @property
    def tables(self) -> list[str]:
        """The names of the tables that it reads."""

    @property
    def parameters(self) -> dict[int, str]:
        """The type of each dynamic parameter, by its number."""

    def explain(self) -> str:
        """Its pipelines, with their Loop IR."""

    def run(
        self,
        tables: _Tables | None = None,
        threads: int | None = None,
        *,
        memory: int | str | None = None,
        parameters: _Parameters | None = None,
    ) -> Result: ...
    def stream(
        self,
        tables: _Tables | None = None,
        threads: int | None = None,
        *,
        memory: int | str | None = None,
        parameters: _Parameters | None = None,
    ) -> Stream: ...
    def __arrow_c_schema__(self) -> object: ...

def run(
    plan: _Plan,
    tables: _Tables | None = None,
    threads: int | None = None,
    *,
    memory: int | str | None = None,
    parameters: _Parameters | None = None,
) -> Result:
    """Runs a Substrait plan to its end, without the GIL, and returns the result as Arrow data."""

def stream(
    plan: _Plan,
    tables: _Tables | None = None,
    threads: int | None = None,
    *,
    memory: int | str | None = None,
    parameters: _Parameters | None = None,
) -> Stream:
    """As run, but returns at once. The result is computed as it is read, in bounded memory."""
