"""Which keepers an object gets."""

import array
import io
import random
import sys
import types
from collections import OrderedDict, deque
from collections.abc import Iterator
from functools import cache, partial
from operator import attrgetter
from typing import Any

from . import keepers
from .frames import Array, Depth, Frame, PolarsData
from .keepers import Keeper

# Libraries whose objects are plain data. Those of others may stand for something outside.
_PLAIN_LIBRARIES = frozenset(
    {
        *("altair", "argparse", "collections", "matplotlib", "mpl_toolkits", "networkx"),
        *("openpyxl", "plotly", "scipy", "seaborn", "sklearn", "statsmodels", "types", "xarray"),
        *("configparser", "email", "graphlib", "queue", "xml"),
    }
)
# Their other objects are queries and groupings, whose methods return new ones.
_QUERY_LIBRARIES = frozenset(
    {"_duckdb", "dask", "duckdb", "pandas", "polars", "pyarrow", "pyspark"}
)
_BOUND = keepers.Holder(lambda method: [method.__self__, getattr(method, "__func__", None)])
_BY_BASE: dict[type, Keeper] = {
    list: keepers.Items(list),
    set: keepers.Items(set),
    deque: keepers.Items(deque),
    OrderedDict: keepers.Entries(OrderedDict),
    dict: keepers.Entries(dict),
    tuple: keepers.Holder(lambda items: list(tuple.__iter__(items))),
    frozenset: keepers.Holder(list),
    bytearray: keepers.Buffer(),
    array.array: keepers.Buffer(),
    random.SystemRandom: Keeper(),
    random.Random: keepers.Pickled(),
    io.BytesIO: keepers.Pickled(),
    io.StringIO: keepers.Pickled(),
    types.CellType: keepers.Closure(),
    types.MethodType: _BOUND,
    types.BuiltinMethodType: _BOUND,
    partial: keepers.Holder(attrgetter("func", "args", "keywords")),
    property: keepers.Holder(attrgetter("fget", "fset")),
    classmethod: keepers.Holder(lambda method: [method.__func__]),
    staticmethod: keepers.Holder(lambda method: [method.__func__]),
}
_FUNCTION = keepers.Holder(keepers.function_parts), keepers.Attributes(types.FunctionType)
#: The part of an extension array that isn't among its attributes.
_EXTENSION_DATA = keepers.Holder(lambda array: [getattr(array, "_ndarray", None)])
_CLASS = (keepers.ClassAttributes(),)
_MODULE = (keepers.Attributes(types.ModuleType),)
#: For these, the keepers depend on whether the object is the user's or a library's.
CODE = (types.FunctionType, type, types.ModuleType)


def keepers_of_code(value: Any) -> tuple[Keeper, ...]:
    if issubclass(type(value), types.ModuleType):
        name = vars(value).get("__name__")
        return () if name == "__main__" or is_library(name) else _MODULE
    if is_library(getattr(value, "__module__", None)):
        return ()
    return _FUNCTION if type(value) is types.FunctionType else _CLASS


def keepers_of(kind: type, depth: Depth) -> tuple[Keeper, ...]:
    if _is_a(kind, "pandas", "DataFrame", "Series"):
        return (Frame(depth),)
    if _is_a(kind, "polars", "DataFrame", "Series"):
        return (PolarsData("_s" if _is_a(kind, "polars", "Series") else "_df"),)
    if _is_a(kind, "numpy.random", "Generator"):
        return (keepers.Holder(lambda generator: [generator.bit_generator]),)
    if _is_a(kind, "numpy.random", "RandomState", "BitGenerator"):
        return (keepers.Pickled(),)
    found = [_BY_BASE[base] for base in kind.__mro__ if base in _BY_BASE][:1]
    is_array = _is_a(kind, "numpy", "ndarray")
    is_extension = _is_a(kind, "pandas.api.extensions", "ExtensionArray")
    if is_array:
        found.append(Array())
    if is_extension:
        found.append(_EXTENSION_DATA)
    library = str(kind.__module__).partition(".")[0]
    is_plain = library in _PLAIN_LIBRARIES or not is_library(library)
    if (
        library in _QUERY_LIBRARIES
        and not found
        and not is_extension
        and not issubclass(kind, Iterator)
    ):
        return (Keeper(),)
    if kind.__dictoffset__ or "__slots__" in dir(kind):
        if is_plain or is_array or is_extension:
            found.append(keepers.Attributes(kind))
        elif not found:
            found.append(keepers.Watched(kind))
    # A cursor starts again with each query.
    is_iterator = issubclass(kind, Iterator) and not hasattr(kind, "execute")
    if is_iterator and not any(keeper.restores for keeper in found):
        found.append(keepers.Position())
    return tuple(found)


def _is_a(kind: type, module: str, *names: str) -> bool:
    loaded = sys.modules.get(module)
    return any(getattr(loaded, name, None) in kind.__mro__ for name in names) if loaded else False


def is_library(module: object) -> bool:
    """Whether a module came with Python or was installed, and so isn't the user's own."""
    return not isinstance(module, str) or _is_installed(module.partition(".")[0])


@cache
def _is_installed(package: str) -> bool:
    if package == "__main__":
        return False
    if package in sys.stdlib_module_names or package == __name__.partition(".")[0]:
        return True
    path = getattr(sys.modules.get(package), "__file__", None)
    return not path or "site-packages" in path or "dist-packages" in path
