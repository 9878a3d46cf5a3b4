"""Writes Substrait plans briefly, and finds what the tests run."""

import json
import os
import signal
from pathlib import Path
from typing import Any

import pyarrow as pa

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["FUSION_BUILD"])

# A shell's background job ignores Ctrl-C, and so would the programs that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)

Json = dict[str, Any]

FUNCTIONS = ["divide", "equal", "gte", "multiply", "sum"]
SIMPLE_TYPES = {
    "bool": "bool",
    "int32": "i32",
    "int64": "i64",
    "float": "fp32",
    "double": "fp64",
    "string": "string",
    "binary": "binary",
    "date32[day]": "date",
}


def type_of(arrow: pa.DataType) -> Json:
    details: Json = {}
    if pa.types.is_decimal(arrow):
        kind, details = "decimal", {"precision": arrow.precision, "scale": arrow.scale}
    elif pa.types.is_timestamp(arrow):
        kind, details = "precisionTimestamp" + ("Tz" if arrow.tz else ""), {"precision": 6}
    elif pa.types.is_map(arrow):
        kind, details = "map", {"key": type_of(arrow.key_type), "value": type_of(arrow.item_type)}
    elif pa.types.is_list(arrow):
        kind, details = "list", {"type": type_of(arrow.value_type)}
    elif pa.types.is_struct(arrow):
        kind, details = "struct", {"types": [type_of(part.type) for part in arrow]}
    else:
        kind = SIMPLE_TYPES[str(arrow)]
    return {kind: details | {"nullability": "NULLABILITY_NULLABLE"}}


def names_of(fields: Any) -> list[str]:
    """Substrait names the fields of structs too, depth first."""
    names = []
    for field in fields:
        names += [field.name, *(names_of(field.type) if pa.types.is_struct(field.type) else [])]
    return names


def plan(relation: Json, names: list[str]) -> bytes:
    declared = [{"functionAnchor": at, "name": name} for at, name in enumerate(FUNCTIONS)]
    extensions = [{"extensionFunction": function} for function in declared]
    root = {"root": {"input": relation, "names": names}}
    return json.dumps({"extensions": extensions, "relations": [root]}).encode()


def read(schema: pa.Schema, table: str = "t") -> Json:
    columns = {"names": names_of(schema), "struct": {"types": [type_of(f.type) for f in schema]}}
    return {"read": {"namedTable": {"names": [table]}, "baseSchema": columns}}


def scan(schema: pa.Schema, table: str = "t") -> bytes:
    return plan(read(schema, table), names_of(schema))


def column(position: int) -> Json:
    reference = {"structField": {"field": position}}
    return {"selection": {"directReference": reference, "rootReference": {}}}


def number(value: int) -> Json:
    return {"literal": {"i64": value}}


def parameter(reference: int, of: pa.DataType) -> Json:
    return {"dynamicParameter": {"parameterReference": reference, "type": type_of(of)}}


def function(name: str, *arguments: Json) -> Json:
    values = [{"value": argument} for argument in arguments]
    return {"functionReference": FUNCTIONS.index(name), "arguments": values}


def call(name: str, *arguments: Json) -> Json:
    return {"scalarFunction": function(name, *arguments)}


def where(relation: Json, condition: Json) -> Json:
    return {"filter": {"input": relation, "condition": condition}}


def select(relation: Json, width: int, *expressions: Json) -> Json:
    emit = {"emit": {"outputMapping": list(range(width, width + len(expressions)))}}
    return {"project": {"common": emit, "input": relation, "expressions": expressions}}


def descending(relation: Json) -> Json:
    key = {"expr": column(0), "direction": "SORT_DIRECTION_DESC_NULLS_LAST"}
    return {"sort": {"input": relation, "sorts": [key]}}


def total(relation: Json, value: Json) -> Json:
    return {"aggregate": {"input": relation, "measures": [{"measure": function("sum", value)}]}}


NUMBERS = pa.schema({"x": pa.int64()})


def numbers(count: int) -> pa.Table:
    return pa.table({"x": pa.arange(0, count)})


def self_join() -> bytes:
    """SELECT sum(a.x) FROM t a JOIN t b ON a.x = b.x"""
    sides = {"left": read(NUMBERS), "right": read(NUMBERS)}
    on = {"expression": call("equal", column(0), column(1)), "type": "JOIN_TYPE_INNER"}
    return plan(total({"join": sides | on}, column(0)), ["total"])


def endless() -> bytes:
    """A sum over all pairs of rows, which on a million takes hours."""
    pairs = {"cross": {"left": read(NUMBERS), "right": read(NUMBERS)}}
    smaller = where(pairs, call("gte", call("multiply", column(0), column(1)), number(0)))
    return plan(total(smaller, column(0)), ["total"])


def inverses(of: int) -> bytes:
    """SELECT 1000 / (x / of), which fails where x is less than that."""
    quotient = call("divide", number(1000), call("divide", column(0), number(of)))
    return plan(select(read(NUMBERS), 1, quotient), ["inverse"])


def at_least() -> bytes:
    """SELECT x FROM t WHERE x >= $0"""
    return plan(where(read(NUMBERS), call("gte", column(0), parameter(0, pa.int64()))), ["x"])
