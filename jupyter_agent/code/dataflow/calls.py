"""Calls of functions and methods that aren't in the notebook: what they may change and give."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from ..sql import only_queries
from . import libraries, magics, storage
from .expressions import computed, following, iterator, path_of, tuple_of
from .values import HOLE, NOTHING, Call, Thing, Value, among, either, items, new, parts, reach

if TYPE_CHECKING:
    from .cells import Reader

_PREDICTIONS = ("predict", "predict_proba", "transform", "inverse_transform", "score")
_CONTAINER_CHANGES = libraries.STORING_METHODS | libraries.MERGING_METHODS
_CONTAINER_CHANGES = (_CONTAINER_CHANGES | libraries.REMOVING_METHODS) - {"add"}

_PATH_MAKERS = ("Path", "PurePath", "join", "abspath", "realpath", "expanduser", "fspath")


def method(reader: "Reader", owner: Value, call: Call) -> Value:
    state, name = reader.state, call.name
    _keyword_effects(reader, owner, call)
    libraries.method_randomness(state, owner, call)
    if opened := storage.effects(state, call, "", owner):
        return opened
    state.facts.shows |= name in ("info", "show")
    if name in ("query", "eval") and call.values and not call.first.things:
        reader.load_words(call.first.text, r"@(\w+)")
    if name in ("to_sql", "to_excel", "write_database"):
        state.change(thing for thing in reach(call.any) if thing.kind != "table")
    if name == "shuffle":
        state.change(call.first.now())
    if not owner.things:
        return _of_a_scalar(owner, call)
    returned = _run_functions(reader, owner, call)
    things = owner.now()
    kinds = sorted({thing.kind for thing in things})
    owners = [among(thing for thing in things if thing.kind == kind) for kind in kinds]
    results = [
        _BY_KIND.get(kind, _of_anything)(reader, one, call)
        for kind, one in zip(kinds, owners, strict=True)
    ]
    return either(*results, returned) if name == "pipe" or kinds != ["table"] else results[0]


def _of_a_scalar(owner: Value, call: Call) -> Value:
    if call.name == "format" and owner.text:
        return Value(text=re.sub(r"\{[^{}]*\}", HOLE, owner.text))
    if call.name in ("joinpath", "resolve", "expanduser", "absolute", "as_posix"):
        return path_of([owner, *call.positional])
    if call.name in ("glob", "rglob", "iterdir"):
        return iterator()
    return new("container") if re.search("split|list|groups|findall", call.name) else NOTHING


def _of_a_table(reader: "Reader", owner: Value, call: Call) -> Value:
    name = call.name
    if name in libraries.DRAWING_METHODS:
        return libraries.figure(reader.state, call)
    # These are also a list's or a dict's, such as `tolist` gives.
    if name in libraries.TABLE_CHANGING_METHODS or name in _CONTAINER_CHANGES:
        reader.state.store(owner, call.any)
    if name in libraries.VIEWS or "copy" in call.off or "deep" in call.off:
        return owner
    if name in ("tolist", "to_list"):
        return new("any") if owner.now().pop().holds else new("container", new("table"))
    if name in ("to_dict", "to_records"):
        return new("any")
    return computed(owner)._replace(is_mask=name in libraries.MASK_METHODS)


def _of_a_figure(reader: "Reader", owner: Value, call: Call) -> Value:
    state = reader.state
    state.read_hidden(libraries.STYLE)
    state.facts.draws = True
    if call.name != "savefig" and not call.name.startswith("get_"):
        state.change(owner.now() | {t for t in reach(call.any) if t.kind == "figure"})
    return owner


def _of_a_chart(reader: "Reader", owner: Value, call: Call) -> Value:
    reader.state.facts.draws |= call.name in ("show", "display")
    if _reads(call) or call.name.startswith(libraries.CHART_COPYING_PREFIXES):
        return new("chart", parts(owner), call.any)
    given = among(thing for thing in call.any.now() if thing.kind == "chart")
    reader.state.store(either(owner, given) if call.name == "add_to" else owner, owner, given)
    return owner


def _of_a_model(reader: "Reader", owner: Value, call: Call) -> Value:
    state, name = reader.state, call.name
    reader.run_given(owner, computed(call.any))
    # These packages' functions also give frames and arrays.
    if name in libraries.TABLE_CHANGING_METHODS or name in _CONTAINER_CHANGES:
        state.store(owner, call.any)
    if name.startswith(libraries.MODEL_CHANGING_PREFIXES) and not _reads(call):
        state.change(t for t in reach(owner) if t.kind in ("model", "instance", "any"))
        if not name.startswith(("fit", "partial_fit")):
            state.store(owner, call.any)
        return new("table") if name in ("fit_transform", "fit_predict") else owner
    if "plot" in name or name in libraries.DRAWING_METHODS:
        return libraries.figure(state, call)
    if name in _PREDICTIONS:
        return new("table")
    return parts(owner) if name.startswith("get") or name in libraries.VIEWS else new("model")


def _of_a_generator(reader: "Reader", owner: Value, call: Call) -> Value:
    if call.name == "spawn":
        return new("container", new("generator", used_up=True))
    picked = (thing for thing in items(call.first).now() if thing not in call.first.now())
    return either(new("table"), among(picked))


def _of_a_container(reader: "Reader", owner: Value, call: Call) -> Value:
    name = call.name
    if name in _CONTAINER_CHANGES or name == "add":
        return _changed_container(reader, owner, call)
    if name in ("index", "count", "read", "readline", "write", "close", "seek", "getvalue"):
        return NOTHING
    if name == "get":
        return either(items(owner), *call.values[1:])
    if name in ("keys", "values", "items"):
        pairs = new("container", items(owner)) if name == "items" else items(owner)
        return following(new("container", pairs), owner)
    if name in libraries.READING_METHODS or name == "readlines":
        return new("container", items(owner), items(call.any))
    return unknown(reader, owner, call)


def _changed_container(reader: "Reader", owner: Value, call: Call) -> Value:
    stored = [call.any] if call.name in libraries.STORING_METHODS else []
    if call.name in libraries.MERGING_METHODS:
        stored = [*map(items, call.positional), *call.named.values()]
    if call.name == "update":  # Its argument may hold pairs.
        stored += [items(value) for value in stored]
    reader.state.store(owner, *stored)
    return either(items(owner), *call.values[1:])


def _of_anything(reader: "Reader", owner: Value, call: Call) -> Value:
    state, name = reader.state, call.name
    has_code = any(thing.code for thing in reach(owner))
    if name in libraries.DRAWING_METHODS:
        return either(libraries.figure(state, call), unknown(reader, owner, call))
    if name in _CONTAINER_CHANGES and not has_code:
        return _changed_container(reader, owner, call)
    if _reads(call):
        returned = reader.run_given(owner, call.any)
        if name in _PREDICTIONS:
            return new("any", returned)
        return computed(owner) if name == "copy" else either(parts(owner), returned)
    if owner.is_a("library") and not has_code:  # It leaves the data that it is given as it was.
        state.change((t for t in reach(owner) if t.kind not in ("table", "container")), False)
        state.store(owner, call.any)
        return parts(owner)
    return unknown(reader, owner, call)


def unknown(reader: "Reader", owner: Value, call: Call) -> Value:
    """A call that may change, keep and give whatever it can reach."""
    state = reader.state
    everything = either(owner, call.any)
    returned = reader.run_given(everything, parts(everything))
    learns = call.name in ("fit", "fit_transform", "evaluate")  # From data that it leaves alone.
    changed = reach(owner if learns else everything)
    state.change((t for t in changed if t.kind not in ("function", "class")), sure=False)
    libraries.may_draw(state)
    if re.search("save|write|export|download|dump|^to_", call.name):
        for path in storage.mentioned(call):
            storage.write(state, path)
        if "download" in call.name:  # What it is given may be an address, not the file's name.
            storage.write(state, None)
    if call.name in storage.SQL_CALLS and call.values and not call.first.things:
        reader.load_words(call.first.text)
    if re.search("plot|draw", call.name):
        libraries.figure(state, call)
    for thing in () if learns else owner.now() - state.modules:
        thing.holds |= call.any.things
    return either(new("any", everything), returned)


def _keyword_effects(reader: "Reader", owner: Value, call: Call) -> None:
    state = reader.state
    if call.has("inplace", "in_place"):
        state.change((owner if owner.things else call.first).now())
    elif any("*" in word for word in call.named) and call.name not in libraries.DRAWING_METHODS:
        state.change(owner.now(), sure=False)  # `**options` may hold `inplace`.
    overwrites = any(word.startswith("overwrite_") and call.has(word) for word in call.named)
    if overwrites or ("copy" in call.off and not owner.things and call.name not in libraries.VIEWS):
        state.change(call.any.now(), sure=False)
    if call.has("out"):
        state.change(parts(call.named["out"]).now())
    formula = call.argument(0, "formula")
    if formula and formula.text and "~" in formula.text:
        reader.load_words(formula.text)


def _run_functions(reader: "Reader", owner: Value, call: Call) -> Value:
    """Runs functions that are arguments, as in `df.apply(f)`, unless they are only stored."""
    given = call.any
    for bound in (value for value in call.values if value.changes_when_called):
        reader.state.store(bound, items(either(owner, given)))
    if call.name in libraries.STORING_METHODS or not any(thing.code for thing in reach(given)):
        return NOTHING
    data = among(thing for thing in either(owner, given).now() if thing.kind != "function")
    if call.name == "pipe":
        return reader.run_given(given, data)
    # A frame hands over rows, groups or values, and a list its items.
    return reader.run_given(given, computed(data) if owner.is_a("table") else parts(data))


def _reads(call: Call) -> bool:
    return call.name in libraries.READING_METHODS or call.name.startswith(
        libraries.READING_PREFIXES
    )


_BY_KIND = {
    "table": _of_a_table,
    "figure": _of_a_figure,
    "chart": _of_a_chart,
    "model": _of_a_model,
    "generator": _of_a_generator,
    "container": _of_a_container,
    "database": storage.method,
}


def library_function(reader: "Reader", function: Value, call: Call) -> Value:
    state, path = reader.state, function.path
    package = libraries.package_of(path)
    if package == "builtins" and (result := _builtin(reader, path, call)) is not None:
        return result
    _keyword_effects(reader, NOTHING, call)
    if call.name in libraries.CHANGE_FIRST_ARGUMENT and package != "sklearn":
        reader.change(call.first, *call.values[1:])
    _clock(reader, path, call)
    made = libraries.function_randomness(state, path, call) or storage.effects(state, call, package)
    if made:
        return made
    if package == "duckdb" and call.name != "connect":
        return storage.method(reader, Value(function.things), call)
    if libraries.is_setting(path):
        libraries.configure(state, path)
        if package in libraries.KNOWN_PACKAGES:
            return Value(path=path)
    if package not in libraries.KNOWN_PACKAGES:
        if (
            call.name in ("load_dotenv", "setlocale", "reload", "addsitedir", "mount")
            or path == "nltk.download"
        ):
            libraries.configure(state, "os")
        return unknown(reader, Value(function.things), call)
    if call.name in ("partial", "vectorize", "frompyfunc", "lru_cache", "cache"):
        return new("any", call.any)
    returned = _run_functions(reader, NOTHING, call)
    if package in libraries.PLOT_PACKAGES:
        return libraries.pyplot(state, path, call)
    if package in libraries.CHART_PACKAGES:
        return new("chart", among(t for t in call.any.now() if t.kind != "container"))
    if re.search(r"plot|Display|dendrogram", path):
        return libraries.figure(state, call, starts=True)
    if call.name in libraries.ITERATOR_FUNCTIONS or package == "itertools" or call.has("chunksize"):
        return _iterator(call, returned)
    if package in libraries.TABLE_PACKAGES:
        return _table(reader, call)
    return _result(reader, path, call, returned)


def _table(reader: "Reader", call: Call) -> Value:
    name = call.name
    if name.startswith("read_sql") and not only_queries(call.first.text):
        reader.state.change(reach(call.any), sure=False)
    if name in ("eval", "sql"):
        reader.load_words(call.first.text)
    shared = call.first.now() if name in libraries.VIEWS or "copy" in call.off else ()
    views = among(thing for thing in shared if thing.kind != "container")
    return either(new("table"), views)._replace(is_mask=name in libraries.MASK_METHODS)


def _result(reader: "Reader", path: str, call: Call, returned: Value) -> Value:
    state, name, package = reader.state, call.name, libraries.package_of(path)
    if package in libraries.DATABASE_PACKAGES and name in ("connect", "create_engine"):
        return storage.connect(state, call)
    if name in _PATH_MAKERS and package in ("os", "pathlib") and call.positional:
        return path_of(call.positional)
    if package == "sqlalchemy" and name == "text":
        return call.first
    if name in ("display", "pprint"):
        state.facts.shows = True
        state.facts.draws |= call.first.is_a("chart", "figure")
    if package in libraries.SCALAR_PACKAGES or path.startswith(libraries.SCALAR_FUNCTIONS):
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
    if package in libraries.MODEL_PACKAGES:
        # Only a class keeps the data that it is given.
        kept = (t for t in reach(call.any) if name[:1].isupper() or t.kind == "model" or t.code)
        steady = name in libraries.STEADY_MODELS or call.has("random_state")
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
    if name in libraries.SCALAR_BUILTINS:
        state.facts.shows |= name in ("print", "display")
        state.facts.draws |= name == "display" and call.first.is_a("chart", "figure")
        if call.has("file"):
            state.change(call.named["file"].now())
        return Value(text=call.first.text) if name == "str" else NOTHING
    if name in libraries.COPYING_BUILTINS:
        spread = [items(value) for value in call.positional]
        if name == "dict":  # Its argument may hold pairs.
            spread += [items(value) for value in spread]
        returned = _run_functions(reader, NOTHING, call)
        return new("container", *spread, *(call.named.values() if name == "dict" else [returned]))
    if name in ("min", "max", "next"):
        _run_functions(reader, NOTHING, call)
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
    if timely and (call.name in libraries.CLOCKS or call.first.text in ("now", "today")):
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
