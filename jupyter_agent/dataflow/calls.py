"""Calls of code that isn't in the notebook: what they may change, and what they may give."""

import re
from typing import TYPE_CHECKING

from . import files, libraries, magics, names
from .arguments import Call
from .expressions import computed, iterator
from .values import HOLE, NOTHING, Value, either, items, new, parts, reach, text_of

if TYPE_CHECKING:
    from .functions import Reader

_SQL_CALLS = ("sql", "query", "execute", "executemany", "executescript", "sqldf", "from_query")
_PATH_MAKERS = ("Path", "PurePath", "join", "joinpath", "str", "abspath", "resolve", "expanduser")


def library_function(reader: "Reader", function: Value, call: Call) -> Value:
    state, path = reader.state, function.path
    package = libraries.package_of(path)
    if path.startswith("builtins.super"):
        return Value(function.things) if call.name == "super" else method(reader, function, call)
    if package == "builtins" and (result := _builtin(reader, path, call)) is not None:
        return result
    _keyword_effects(reader, NOTHING, call)
    if call.name in names.CHANGE_FIRST_ARGUMENT and package != "sklearn":
        reader.change(call.first, *call.values[1:])
    _clock(reader, path, call)
    made = libraries.chance(state, path, call) or files.effects(state, call, package)
    if made:
        return made
    if package == "duckdb" and call.name != "connect":
        return _database(reader, function, call)
    if package not in names.KNOWN_PACKAGES:
        if call.name in ("load_dotenv", "setlocale", "reload", "addsitedir", "mount"):
            libraries.configure(state, "os")
        return unknown(reader, Value(function.things), call)
    if libraries.is_setting(path):
        libraries.configure(state, path)
        return Value(path=path)
    returned = _run_functions(reader, NOTHING, call)
    return _known_result(reader, path, call, returned)


def _known_result(reader: "Reader", path: str, call: Call, returned: Value) -> Value:
    state, name, package = reader.state, call.name, libraries.package_of(path)
    if package in names.PLOT_PACKAGES:
        return libraries.pyplot(state, path, call)
    if re.search(r"plot|Display|dendrogram", path) and package not in names.CHART_PACKAGES:
        return libraries.figure(state, call)
    if package in names.DATABASE_PACKAGES and name in ("connect", "create_engine"):
        return libraries.connect(state, call)
    if name in _PATH_MAKERS and package in ("os", "pathlib") and call.positional:
        return _path(call.positional)
    if package == "sqlalchemy" and name == "text":
        return call.first
    if name in names.ITERATOR_FUNCTIONS or package == "itertools" or call.has("chunksize"):
        return _iterator(call, returned)
    if package in names.TABLE_PACKAGES:
        if name.startswith("read_sql") and not libraries.only_queries(call.first.text):
            state.change(reach(call.any), sure=False)
        if name in ("eval", "sql"):
            _read_words(reader, call.first.text)
        if any(thing.code for thing in call.any.now()) and name in ("vectorize", "frompyfunc"):
            return new("any", call.any)
        shared = call.any.now() if name in names.VIEWS or "copy" in call.off else ()
        views = Value(frozenset(thing for thing in shared if thing.kind != "container"))
        return either(new("table"), views)
    if package in names.SCALAR_PACKAGES:
        return new("container") if name in names.FOLDER_LOOKERS else NOTHING
    if name == "deepcopy":
        return _deep_copy(call.first)
    if path == "copy.copy":
        return computed(call.first)
    if name == "train_test_split":
        return new("container", *(computed(value) for value in call.positional))
    if package in ("random", "heapq", "operator") or name == "reduce":
        picked = either(items(call.any), returned)
        return new("container", picked) if name in ("sample", "choices") else parts(picked)
    if name == "defaultdict":  # Looking up a key adds it.
        return new("any", call.any, used_up=True)
    if name in ("Counter", "deque", "OrderedDict"):
        return new("container", items(call.any))
    state.facts.draws |= package in names.CHART_PACKAGES and name[:1].isupper()
    state.facts.shows |= name in ("display", "pprint")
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
        return Value(text=call.first.text) if name == "str" else NOTHING
    if name in names.COPYING_BUILTINS:
        spread = [items(value) for value in call.positional]
        if name == "dict":  # Its argument may hold pairs.
            spread += [items(value) for value in spread]
        returned = _run_functions(reader, NOTHING, call)
        return new("container", *spread, *(call.named.values() if name == "dict" else [returned]))
    if name in ("min", "max", "next"):
        _run_functions(reader, NOTHING, call)
        return either(items(call.first), *call.positional[1:], call.named.get("default", NOTHING))
    if name in ("sum", "abs", "round", "pow"):
        return computed(items(call.first), *call.values[1:])
    if name in ("getattr", "vars", "type", "memoryview"):
        classes = frozenset(kind for thing in call.first.now() for kind in thing.follows)
        return either(parts(call.any), Value(classes), Value(path=call.first.path))
    return None


def method(reader: "Reader", owner: Value, call: Call) -> Value:
    state, name = reader.state, call.name
    _keyword_effects(reader, owner, call)
    libraries.method_chance(state, owner, call)
    if opened := files.effects(state, call, "", owner):
        return opened
    if not owner.things:
        return _of_a_scalar(owner, call)
    things = owner.now()
    if any(thing.kind == "database" for thing in things):
        return _database(reader, owner, call)
    if name in ("query", "eval"):
        _read_words(reader, call.first.text, r"@(\w+)")
    if name == "to_sql":
        state.change(thing for thing in reach(call.any) if thing.kind != "table")
    if name == "shuffle":
        state.change(call.first.now())
    if owner.is_a("figure"):
        state.read_hidden(libraries.STYLE)
        state.facts.draws = True
        if name != "savefig" and not name.startswith("get_"):
            state.change(things | {t for t in reach(call.any) if t.kind == "figure"})
        return owner
    returned = _run_functions(reader, owner, call)
    if name in names.DRAWING_METHODS and not owner.is_a("container"):
        return either(libraries.figure(state, call), _of_an_object(reader, owner, call, returned))
    return _of_an_object(reader, owner, call, returned)


def _of_an_object(reader: "Reader", owner: Value, call: Call, returned: Value) -> Value:
    state, name = reader.state, call.name
    state.facts.shows |= name in ("info", "show")
    if owner.is_a("table"):
        if name in names.TABLE_CHANGING_METHODS or name in names.STYLER_METHODS:
            state.store(owner, call.any)
        shares = name in names.VIEWS or "copy" in call.off or "deep" in call.off
        return either(owner, returned) if shares else computed(owner)
    if name in names.STORING_METHODS and not owner.is_a("library"):
        state.store(owner, call.any)
        return items(owner)
    if name in names.MERGING_METHODS and not owner.is_a("library"):
        state.store(owner, parts(call.any) if name == "update" else items(call.any))
        return items(owner)
    if name in names.REMOVING_METHODS:
        state.change(owner.now())
        return items(owner)
    if owner.is_a("container") and name != "__call__":
        if name in ("index", "count"):
            return NOTHING
        if name == "get":
            return either(items(owner), *call.values[1:])
        if name in ("keys", "values", "items"):  # These are views, which follow the original.
            pairs = new("container", items(owner)) if name == "items" else items(owner)
            return _watching(new("container", pairs), owner)
        if name in names.READING_METHODS:
            return new("container", items(owner), items(call.any))
    if name in ("predict", "predict_proba", "transform", "inverse_transform", "score"):
        reader.run_given(owner, call.any)
        return new("table") if owner.is_a("library") else new("any")
    if name in names.READING_METHODS or name.startswith(names.READING_PREFIXES):
        if not any(thing.code for thing in reach(owner)):
            return computed(owner) if name == "copy" else either(parts(owner), returned)
        return either(parts(owner), returned, reader.run_given(owner, call.any))
    if owner.is_a("library", "table"):
        reader.run_given(owner, call.any)
        state.change((t for t in reach(owner) if t.kind in ("library", "instance", "any")), False)
        if name.startswith("fit"):
            return owner if name == "fit" else new("table")
        state.store(Value(frozenset(t for t in owner.now() if t.kind != "table")), call.any)
        return parts(owner)
    return unknown(reader, owner, call)


def unknown(reader: "Reader", owner: Value, call: Call) -> Value:
    state = reader.state
    everything = either(owner, call.any)
    returned = reader.run_given(everything, parts(everything))
    # A model doesn't change what it learns from.
    changed = owner if call.name in ("fit", "fit_transform", "evaluate") else everything
    state.change((t for t in reach(changed) if t.kind not in ("function", "class")), sure=False)
    libraries.may_draw(state)
    for value in call.values:
        if value.path and not value.things and value.path.count(".") == 0:
            libraries.configure(state, value.path)
    for path in files.mentioned(call):
        if re.search("save|write|export|download|dump|^to_", call.name):
            files.write(state, path)
    if call.name in _SQL_CALLS:
        _read_words(reader, call.first.text)
    if re.search("plot|draw", call.name):
        libraries.figure(state, call)
    if owner.things and changed is everything and not owner.now() & state.modules:
        for thing in owner.now():
            thing.holds |= call.any.things
    return either(new("any", everything), returned)


def _of_a_scalar(owner: Value, call: Call) -> Value:
    if call.name == "format" and owner.text:
        return Value(text=re.sub(r"\{[^{}]*\}", HOLE, owner.text))
    if call.name in ("joinpath", "resolve", "expanduser", "absolute"):
        return _path([owner, *call.positional])
    if call.name in ("glob", "rglob", "iterdir"):
        return iterator()
    return new("container") if re.search("split|list|groups|findall", call.name) else NOTHING


def _database(reader: "Reader", owner: Value, call: Call) -> Value:
    state, sql = reader.state, call.first.text
    named = NOTHING
    if call.name in _SQL_CALLS and "duckdb" in state.packages:  # It finds frames by their names.
        named = _read_words(reader, sql)
        for path in re.findall(r"'([^'\n]+\.\w+)'", sql or ""):
            (files.write if re.match(r"(?i)\s*copy.*\bto\b", sql or "") else files.read)(
                state, path
            )
    reads = call.name in ("cursor", "connect", "df", "pl", "arrow", "show", "table")
    if not (reads or call.name.startswith("fetch") or libraries.only_queries(sql)):
        state.change(thing for thing in reach(owner) if thing.kind == "database")
        if call.name in ("register", "create_function"):
            state.store(owner, call.any)
    reader.run_given(owner, NOTHING)
    if call.name in ("df", "pl", "fetchdf", "fetchall", "fetchone"):
        return new("container" if call.name in ("fetchall", "fetchone") else "table")
    return new("database", owner, named, used_up=call.name in ("cursor", "execute"))


def _keyword_effects(reader: "Reader", owner: Value, call: Call) -> None:
    if call.has("inplace", "in_place") or (call.spread and any("*" in w for w in call.named)):
        reader.state.change((owner if owner.things else call.first).now(), not call.spread)
    if "copy" in call.off and call.name == "nan_to_num":
        reader.state.change(call.first.now())
    if call.has("out"):
        reader.state.change(parts(call.named["out"]).now())
    formula = call.argument(0, "formula")
    if formula and formula.text and "~" in formula.text:
        _read_words(reader, formula.text)


def _run_functions(reader: "Reader", owner: Value, call: Call) -> Value:
    """Runs functions that are arguments, as in `df.apply(f)`, unless they are only stored."""
    given = call.any
    if call.name in names.STORING_METHODS or not any(thing.code for thing in reach(given)):
        return NOTHING
    data = Value(frozenset(t for t in either(owner, given).now() if t.kind != "function"))
    # But for `pipe`, a frame's methods hand over rows, groups or values.
    copied = owner.is_a("table") and call.name != "pipe"
    return reader.run_given(given, computed(data) if copied else parts(data))


def _read_words(reader: "Reader", text: str | None, pattern: str = r"\w+") -> Value:
    if text is None:
        reader.state.read_anything()
        return NOTHING
    words = dict.fromkeys(re.findall(pattern, text))
    known = (word for word in words if word in reader.state.top.names or word in reader.scope.names)
    return either(*map(reader.load, known))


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
    return _watching(iterator(found, Value(lazy)), call.any)


def _watching(view: Value, source: Value) -> Value:
    for thing in view.things:
        thing.follows = tuple(source.things)
    return view


def _deep_copy(original: Value) -> Value:
    things = reach(original)
    copy = new("table" if original.is_a("table") else "any")
    for thing in copy.things:
        thing.code = tuple(code for one in things for code in one.code)
        thing.used_up = any(one.used_up for one in things)
    return copy


def _path(pieces: list[Value]) -> Value:
    return text_of("/".join(HOLE if piece.text is None else piece.text for piece in pieces))
