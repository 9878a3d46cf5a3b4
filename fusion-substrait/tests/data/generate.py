"""Writes the test table, DataFusion's plans over it, and other engines' answers.

Run it in this folder, with datafusion, duckdb and pyarrow installed.
"""

import datetime
import decimal
from collections.abc import Iterable
from pathlib import Path

import datafusion
import duckdb
import pyarrow.compute
import pyarrow.dataset
import pyarrow.substrait
from datafusion.substrait import Producer

EPOCH = datetime.datetime.fromisoformat("1970-01-01")

TABLE = """
SELECT (n % 50 + 1)::DECIMAL(15, 2) l_quantity,
    (n * 7919 % 99991 / 100)::DECIMAL(15, 2) l_extendedprice,
    (n % 11 / 100)::DECIMAL(15, 2) l_discount, (n % 9 / 100)::DECIMAL(15, 2) l_tax,
    ['A', 'N', 'R'][n % 3 + 1] l_returnflag, IF(n % 7 < 3, 'F', 'O') l_linestatus,
    DATE '1992-01-02' + (n * 31 % 2526)::INT l_shipdate, nullif(n % 5, 4)::INT - 1 maybe
FROM range(200) t(n)"""

Q1 = """
SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
    sum(l_extendedprice * (1 - l_discount)),
    sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)), {averages}, count(*)
FROM lineitem WHERE l_shipdate <= DATE '1998-12-01' - INTERVAL '{days}' DAY
GROUP BY 1, 2 ORDER BY 1, 2"""

Q6 = """
SELECT sum(l_extendedprice * l_discount) FROM lineitem
WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1994-01-01' + INTERVAL '1' YEAR
    AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24"""

EXPRESSIONS = """
SELECT CASE WHEN l_returnflag LIKE 'A%' THEN maybe / 2 ELSE -maybe % 2 END,
    CASE maybe WHEN 1 THEN 'one' END, extract(YEAR FROM l_shipdate),
    maybe IN (0, 2, 7, 8), maybe IS DISTINCT FROM 1, (maybe > 0) IS NOT TRUE,
    l_extendedprice / l_quantity, greatest(maybe, 0), nullif(maybe, 1),
    maybe + 9223372036854775807, l_shipdate - INTERVAL '3' DAY
FROM lineitem ORDER BY l_extendedprice DESC LIMIT 9 OFFSET 2"""

WINDOWS = """
SELECT maybe, l_linestatus, rank() OVER w, cume_dist() OVER w,
    sum(maybe) OVER (w RANGE BETWEEN 1 PRECEDING AND CURRENT ROW),
    count(maybe) OVER (w RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING),
    lag(maybe, 3, 9) OVER w, avg(maybe) OVER (w ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)
FROM (FROM lineitem LIMIT 30) WINDOW w AS (PARTITION BY l_linestatus ORDER BY maybe DESC NULLS LAST)
ORDER BY row_number() OVER (ORDER BY l_linestatus, maybe DESC NULLS LAST)"""


# Three tables from one, each with a key `k` that has NULLs and repeats.
VIEWS = """
WITH a AS (SELECT maybe k, l_quantity q, l_returnflag f FROM lineitem WHERE l_quantity < 7),
    b AS (SELECT maybe + 1 k, l_quantity q FROM lineitem WHERE l_quantity > 46),
    c AS (SELECT maybe k, l_linestatus s FROM lineitem WHERE l_quantity BETWEEN 10 AND 12)
"""

RELATIONS = [
    "SELECT a.q, b.q, s, count(*) FROM a, b, c WHERE a.k = b.k AND b.k = c.k + 1 GROUP BY ALL",
    "SELECT a.k, b.k, count(*) FROM a FULL JOIN b ON a.k = b.k AND a.q < 3 GROUP BY ALL",
    "SELECT a.k, b.q, count(*) FROM a RIGHT JOIN b ON a.k = b.k AND f = 'A' GROUP BY ALL",
    "SELECT b.k, q FROM c RIGHT ANTI JOIN b ON c.k = b.k",
    "SELECT a.k, count(*) FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k GROUP BY ALL",
    "SELECT k, q FROM a WHERE k IN (SELECT k FROM b) OR q > 2",
    "SELECT k, q FROM a WHERE q > (SELECT avg(q) FROM a) AND k < (SELECT max(k) FROM b)",
    "SELECT k, (SELECT s FROM c WHERE k > 9) FROM b",
    "SELECT k, q FROM b WHERE q * 2 > (SELECT sum(q) * 7 FROM a WHERE a.k = b.k)",
    "SELECT f, count(DISTINCT k), sum(DISTINCT q) FILTER (WHERE k > 0), sum(q) FROM a GROUP BY f",
    "SELECT k, f, sum(q) FROM a GROUP BY GROUPING SETS ((f), (k, f), ())",
    "SELECT k, q, sum(k) OVER (ORDER BY k), min(k) OVER (PARTITION BY q) FROM b",
    "SELECT k FROM a EXCEPT SELECT k FROM c",
    "SELECT n, q FROM (VALUES (1, 'one'), (NULL, 'none')) v(j, n) LEFT JOIN b ON j = k",
    "SELECT count(*) FROM a WHERE false",
    "SELECT f, count(*), count(DISTINCT k), max(q) FROM a WHERE k > 9 GROUP BY ROLLUP (f)",
]


# Values at the edges of each type. `datafusion.sql` has the queries over them.
EDGES = """
FROM (VALUES
    (0, -7, 3, '-0.5', 1.25, 'aXbé', true, DATE '2020-01-31', TIMESTAMP '2020-01-31 01:02:03.45'),
    (1, 2, -1, '2.5', -2.55, ' 12 ', false, '1969-12-28', '1969-12-31 23:59:58.000001'),
    (2, 0, 9223372036854775807, '-0.0', 0.01, '', NULL, '2021-01-03', '2000-01-01'),
    (3, NULL, 2, 'NaN', NULL, '1.5e1', true, NULL, '2024-02-29 12:00:00.1234'),
    (4, 2147483647, 0, '1e20', 999999.99, 'É_%\\x', true, '2024-02-29', NULL),
    (5, 3, NULL, '0', 0.5, NULL, false, '1900-03-01', '1900-03-01 00:00:01'),
    (6, 1, -3, NULL, 1.25, '2020-02-03', NULL, '2000-12-31', '2000-12-31 23:59:59.999'),
    (7, 2, 1, '1.005', -0.5, 'off', true, '1970-01-01', '1970-01-01')
) t(id, i, l, f, m, s, b, d, t)
SELECT id, i::INT i, l::BIGINT l, f::DOUBLE f, m::DECIMAL(9, 2) m, s, b, d, t, id::UINTEGER u"""


def q1(days: int, average: str) -> str:
    columns = ("l_quantity", "l_extendedprice", "l_discount")
    return Q1.format(days=days, averages=", ".join(average.format(c) for c in columns))


def stored(value: object) -> str:
    """A value as the engine stores it."""
    match value:
        case None:
            return "null"
        case decimal.Decimal():
            return str(int(format(value, "f").replace(".", "")))
        case datetime.datetime():
            return str((value - EPOCH) // datetime.timedelta(microseconds=1))
        case datetime.date():
            return str((value - EPOCH.date()).days)
        case float():
            return f"{value:.9f}".replace("nan", "NaN")
        case int():
            return str(int(value))
        case _:
            return f'"{repr(str(value).encode())[2:-1]}"'


def write_answer(name: str, rows: Iterable[Iterable[object]]) -> None:
    Path(f"{name}.txt").write_text("".join(" ".join(map(stored, row)) + "\n" for row in rows))


def for_duckdb(sql: str) -> str:
    return sql.replace("c RIGHT ANTI JOIN b", "b ANTI JOIN c")


def write_expressions() -> None:
    """PyArrow's ExtendedExpression over two columns of the edges, and its answers."""
    table = duckdb.sql(f"SELECT l, f FROM ({EDGES})").to_arrow_table()
    whole, real = pyarrow.compute.field("l"), pyarrow.compute.field("f")
    named = {"less": whole - 1, "above": real > 1, "same": real == real, "none": whole.is_null()}
    extended = pyarrow.substrait.serialize_expressions([*named.values()], [*named], table.schema)
    Path("extended-pyarrow.pb").write_bytes(bytes(extended))
    answer = pyarrow.dataset.dataset(table).to_table(columns=named)
    write_answer("extended-pyarrow", (row.values() for row in answer.to_pylist()))


def main() -> None:
    duckdb.sql(f"CREATE TABLE lineitem AS {TABLE}; COPY lineitem TO 'lineitem.parquet'")
    # What the TPC-H plans of DuckDB and Isthmus ask for.
    write_answer("q01-duckdb", duckdb.execute(q1(120, "avg({})")).fetchall())
    write_answer("q01-isthmus", duckdb.execute(q1(120, "avg({})::DECIMAL(15, 2)")).fetchall())
    write_answer("q06", duckdb.execute(Q6).fetchall())
    write_answer("windows", duckdb.execute(WINDOWS).fetchall())

    session = datafusion.SessionContext()
    session.register_parquet("lineitem", "lineitem.parquet")
    for name, sql in {"q01": q1(90, "avg({})"), "q06": Q6, "expressions": EXPRESSIONS}.items():
        query = session.sql(sql)
        plan = Producer.to_substrait_plan(query.optimized_logical_plan(), session)
        Path(f"{name}-datafusion.pb").write_bytes(plan.encode())
        write_answer(f"{name}-datafusion", (row.values() for row in query.to_pylist()))
    for number, sql in enumerate(RELATIONS):
        query = session.sql(VIEWS + sql)
        plan = Producer.to_substrait_plan(query.optimized_logical_plan(), session)
        Path(f"relations/{number}.pb").write_bytes(plan.encode())
        write_answer(f"relations/{number}", duckdb.execute(VIEWS + for_duckdb(sql)).fetchall())

    write_expressions()
    duckdb.sql(f"COPY ({EDGES}) TO 'edges.parquet'")
    session.register_parquet("edges", "edges.parquet")
    Path("datafusion").mkdir(exist_ok=True)
    for case in Path("datafusion.sql").read_text().split("-- ")[1:]:
        name, sql = case.split("\n", 1)
        query = session.sql(sql)
        plan = Producer.to_substrait_plan(query.optimized_logical_plan(), session)
        Path(f"datafusion/{name}.pb").write_bytes(plan.encode())
        columns = (column.to_pylist() for column in query.to_arrow_table().columns)
        write_answer(f"datafusion/{name}", zip(*columns, strict=True))


if __name__ == "__main__":
    main()
