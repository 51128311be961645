"""Calls of libraries' functions: what they may change, and what they may give."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from ..sql import only_queries
from . import libraries, magics, names, storage
from .expressions import computed, following, iterator, path_of, tuple_of
from .methods import keyword_effects, method, run_functions, unknown
from .values import HOLE, NOTHING, Call, Thing, Value, among, either, items, new, parts, reach

if TYPE_CHECKING:
    from .functions import Reader

_PATH_MAKERS = ("Path", "PurePath", "join", "abspath", "realpath", "expanduser", "fspath")


def library_function(reader: "Reader", function: Value, call: Call) -> Value:
    state, path = reader.state, function.path
    package = libraries.package_of(path)
    if package == "builtins" and (result := _builtin(reader, path, call)) is not None:
        return result
    keyword_effects(reader, NOTHING, call)
    if call.name in names.CHANGE_FIRST_ARGUMENT and package != "sklearn":
        reader.change(call.first, *call.values[1:])
    _clock(reader, path, call)
    made = libraries.chance(state, path, call) or storage.effects(state, call, package)
    if made:
        return made
    if package == "duckdb" and call.name != "connect":
        return storage.method(reader, Value(function.things), call)
    if libraries.is_setting(path):
        libraries.configure(state, path)
        if package in names.KNOWN_PACKAGES:
            return Value(path=path)
    if package not in names.KNOWN_PACKAGES:
        if (
            call.name in ("load_dotenv", "setlocale", "reload", "addsitedir", "mount")
            or path == "nltk.download"
        ):
            libraries.configure(state, "os")
        return unknown(reader, Value(function.things), call)
    if call.name in ("partial", "vectorize", "frompyfunc", "lru_cache", "cache"):
        return new("any", call.any)
    returned = run_functions(reader, NOTHING, call)
    if package in names.PLOT_PACKAGES:
        return libraries.pyplot(state, path, call)
    if package in names.CHART_PACKAGES:
        return new("chart", among(t for t in call.any.now() if t.kind != "container"))
    if re.search(r"plot|Display|dendrogram", path):
        return libraries.figure(state, call, starts=True)
    if call.name in names.ITERATOR_FUNCTIONS or package == "itertools" or call.has("chunksize"):
        return _iterator(call, returned)
    if package in names.TABLE_PACKAGES:
        return _table(reader, call)
    return _result(reader, path, call, returned)


def _table(reader: "Reader", call: Call) -> Value:
    name = call.name
    if name.startswith("read_sql") and not only_queries(call.first.text):
        reader.state.change(reach(call.any), sure=False)
    if name in ("eval", "sql"):
        reader.load_words(call.first.text)
    shared = call.first.now() if name in names.VIEWS or "copy" in call.off else ()
    views = among(thing for thing in shared if thing.kind != "container")
    return either(new("table"), views)._replace(is_mask=name in names.MASK_METHODS)


def _result(reader: "Reader", path: str, call: Call, returned: Value) -> Value:
    state, name, package = reader.state, call.name, libraries.package_of(path)
    if package in names.DATABASE_PACKAGES and name in ("connect", "create_engine"):
        return storage.connect(state, call)
    if name in _PATH_MAKERS and package in ("os", "pathlib") and call.positional:
        return path_of(call.positional)
    if package == "sqlalchemy" and name == "text":
        return call.first
    if name in ("display", "pprint"):
        state.facts.shows = True
        state.facts.draws |= call.first.is_a("chart", "figure")
    if package in names.SCALAR_PACKAGES or path.startswith(names.SCALAR_FUNCTIONS):
        return NOTHING
    if path in ("re.findall", "re.split", "os.listdir", "glob.glob"):
        return new("container")
    if name in ("load", "loads", "safe_load"):
        return new("any")
    if name == "deepcopy":
        return _deep_copy(call.first)
    if path == "copy.copy":
        return computed(call.first)
    if name == "train_test_split":
        return tuple_of(*(computed(value) for value in call.positional for _ in ("train", "test")))
    if package in ("random", "heapq", "operator") or name == "reduce":
        picked = either(items(call.any), returned)
        is_list = name in ("sample", "choices", "nlargest", "nsmallest")
        return new("container", picked) if is_list else parts(picked)
    if name == "defaultdict":  # Looking up a key adds it.
        return new("any", call.any, used_up=True)
    if name in ("Counter", "deque", "OrderedDict"):
        return new("container", items(call.any))
    if package in names.MODEL_PACKAGES:
        # Only a class keeps the data that it is given.
        kept = (t for t in reach(call.any) if name[:1].isupper() or t.kind == "model" or t.code)
        steady = name in names.STEADY_MODELS or call.has("random_state")
        return among([Thing("model", set(kept), steady=steady)])
    return new("library", call.any, returned)


def _builtin(reader: "Reader", path: str, call: Call) -> Value | None:
    state, name = reader.state, call.name
    if path.count(".") > 1:  # As in `list.append(x, 1)`.
        return method(reader, call.first, Call(name, call.positional[1:], call.named))
    if name == "get_ipython":
        return Value(path=path)
    if name in ("eval", "exec") and call.first.text and HOLE not in call.first.text:
        return magics.run_text(reader, call.first.text)
    if name in ("eval", "exec", "globals", "locals", "__import__") or (
        name in ("vars", "dir") and not call.values
    ):
        if name != "locals" or reader.scope is state.top:
            state.do_anything()
        return new("any", *(binding.value for binding in reader.scope.names.values()))
    if name in names.SCALAR_BUILTINS:
        state.facts.shows |= name in ("print", "display")
        state.facts.draws |= name == "display" and call.first.is_a("chart", "figure")
        if call.has("file"):
            state.change(call.named["file"].now())
        return Value(text=call.first.text) if name == "str" else NOTHING
    if name in names.COPYING_BUILTINS:
        spread = [items(value) for value in call.positional]
        if name == "dict":  # Its argument may hold pairs.
            spread += [items(value) for value in spread]
        returned = run_functions(reader, NOTHING, call)
        return new("container", *spread, *(call.named.values() if name == "dict" else [returned]))
    if name in ("min", "max", "next"):
        run_functions(reader, NOTHING, call)
        compared = call.positional if name != "next" and call.positional[1:] else []
        return either(items(call.first), *compared, *call.values[1:])
    if name in ("sum", "abs", "round", "pow"):
        return computed(items(call.first), *call.values[1:])
    if name in ("getattr", "vars", "type", "memoryview"):
        classes = frozenset(kind for thing in call.first.now() for kind in thing.follows)
        if call.first.path and name == "getattr":
            return reader.attribute(call.first, call.values[-1].text or "unknown")
        return either(parts(call.any), Value(classes))
    return None


def _clock(reader: "Reader", path: str, call: Call) -> None:
    timely = path.startswith(("time.", "timeit.", "datetime.date", "pandas.", "numpy.datetime64"))
    if timely and (call.name in names.CLOCKS or call.first.text in ("now", "today")):
        reader.state.facts.traits.clock = True
    elif path in ("time.strftime", "time.localtime", "time.gmtime"):
        reader.state.facts.traits.clock |= len(call.values) <= (call.name == "strftime")


def _iterator(call: Call, returned: Value) -> Value:
    found = either(*map(items, call.values), returned)
    if call.name in ("zip", "enumerate", "product", "combinations", "permutations", "groupby"):
        found = new("container", found)
    if call.has("chunksize"):
        found = new("table")
    lazy = frozenset(thing for thing in call.any.now() if thing.used_up or thing.code)
    return following(iterator(found, Value(lazy)), call.any)


def _deep_copy(original: Value) -> Value:
    copies = {thing: replace(thing, changed=None, fields={}) for thing in reach(original)}
    for copy in copies.values():
        copy.holds = {copies.get(held.current(), held) for held in copy.holds}
    return among(copies[thing] for thing in original.now())
