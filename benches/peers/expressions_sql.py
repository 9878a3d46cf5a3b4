"""The expression queries as SQL. As a program, it writes Spark's scripts to a folder."""

import sys
from pathlib import Path

from expressions import COMPARISONS, QUERIES, Node, Tree, arms, translate

SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "lt": "<", "le": "<=", "eq": "=", "ge": ">="}


def sql(query: str, floordiv: str) -> str:
    symbols = {**SYMBOLS, "floordiv": floordiv}

    def apply(function: str, operands: list[str]) -> str:
        if function == "case":
            whens = " ".join(f"when {when} then {then}" for when, then in arms(operands))
            return f"case {whens} else {operands[-1]} end"
        return f"({operands[0]} {symbols[function]} {operands[1]})"

    def total(output: Node) -> str:
        text = translate(output, str, str, apply)
        is_boolean = isinstance(output, Tree) and output.function in COMPARISONS
        return f"sum(cast({text} as int))" if is_boolean else f"sum({text})"

    return f"select {', '.join(map(total, QUERIES[query]))} from numbers"


if __name__ == "__main__":
    for name in QUERIES:
        script = f"cache table numbers;\n-- timed\n{sql(name, 'div')}\n"
        Path(sys.argv[1], f"{name}.sql").write_text(script)
