"""What each library's operations mean. A module is imported when its library is first seen."""

import sys
from collections.abc import Callable

from ....data.values import is_a
from ..history import Operation
from ..report import Report

Check = Callable[[Operation, Report], None]

#: Another query after the user's would discard its pending result, and `dropna` may work in place.
CHECKED_BEFORE = {"execute", "exec_driver_sql", "sql", "query", "dropna"}
CHECKED_BEFORE |= {"read_sql", "read_sql_query", "read_database"}


def checks_before(operation: Operation) -> list[Check]:
    if is_a(operation.receiver.value, "pandas", "DataFrame"):
        from . import from_pandas

        return [from_pandas.before]
    query = operation.argument(0, "sql", "query", "statement")
    is_text = isinstance(query, str) or is_a(query, "sqlalchemy.sql.elements", "TextClause")
    if is_text and "from" in str(query).lower():
        from . import from_sql

        return [from_sql.before]
    return []


def checks_after(operation: Operation) -> list[Check]:
    kinds = {type(operand.value) for operand in (*operation.operands, operation.result)}
    # Other packages build their frames and estimators on these libraries' classes.
    libraries = {str(base.__module__).partition(".")[0] for kind in kinds for base in kind.__mro__}
    checks: list[Check] = []
    if libraries & {"pandas", "polars"}:
        from . import from_pandas, inheriting

        checks += [inheriting.inherit, from_pandas.after]
    if "polars" in libraries:
        from . import from_polars

        checks.append(from_polars.after)
    if "sklearn" in sys.modules and libraries & {"sklearn", "numpy", "pandas", "scipy"}:
        from . import from_sklearn

        checks.append(from_sklearn.after)
    return checks
