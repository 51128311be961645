"""Making a kernel's first chart quick.

Altair imports jsonschema. Where Jupyter Server is installed, that imports rfc3987_syntax, which
spends seconds on building parsers for addresses that no chart has.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

_SLOW = "rfc3987_syntax"


def import_jsonschema_quickly() -> None:
    """It works as ever, but imports the slow module only when it has such an address to check."""
    if "jsonschema" in sys.modules or _SLOW in sys.modules or not find_spec(_SLOW):
        return

    def is_valid_syntax(term: str, value: str) -> bool:
        return bool(import_module(_SLOW).is_valid_syntax(term, value))

    stand_in = sys.modules[_SLOW] = ModuleType(_SLOW)
    vars(stand_in)["is_valid_syntax"] = is_valid_syntax
    try:
        import_module("jsonschema")
    finally:
        del sys.modules[_SLOW]
