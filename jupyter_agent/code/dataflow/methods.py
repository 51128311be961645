"""Calls of methods that aren't in the notebook, by the kind of their owner."""

import re
from typing import TYPE_CHECKING

from . import libraries, names, storage
from .expressions import computed, following, iterator, path_of
from .values import HOLE, NOTHING, Call, Value, among, either, items, new, parts, reach

if TYPE_CHECKING:
    from .functions import Reader

_PREDICTIONS = ("predict", "predict_proba", "transform", "inverse_transform", "score")


def method(reader: "Reader", owner: Value, call: Call) -> Value:
    state, name = reader.state, call.name
    keyword_effects(reader, owner, call)
    libraries.method_chance(state, owner, call)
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
    returned = run_functions(reader, owner, call)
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
    if name in names.DRAWING_METHODS:
        return libraries.figure(reader.state, call)
    # These are also a list's or a dict's, such as `tolist` gives.
    if name in names.TABLE_CHANGING_METHODS or name in _CONTAINER_CHANGES:
        reader.state.store(owner, call.any)
    if name in names.VIEWS or "copy" in call.off or "deep" in call.off:
        return owner
    if name in ("tolist", "to_list"):
        return new("any") if owner.now().pop().holds else new("container", new("table"))
    if name in ("to_dict", "to_records"):
        return new("any")
    return computed(owner)._replace(is_mask=name in names.MASK_METHODS)


def _of_a_figure(reader: "Reader", owner: Value, call: Call) -> Value:
    state = reader.state
    state.read_hidden(libraries.STYLE)
    state.facts.draws = True
    if call.name != "savefig" and not call.name.startswith("get_"):
        state.change(owner.now() | {t for t in reach(call.any) if t.kind == "figure"})
    return owner


def _of_a_chart(reader: "Reader", owner: Value, call: Call) -> Value:
    reader.state.facts.draws |= call.name in ("show", "display")
    if _reads(call) or call.name.startswith(names.CHART_COPYING_PREFIXES):
        return new("chart", parts(owner), call.any)
    given = among(thing for thing in call.any.now() if thing.kind == "chart")
    reader.state.store(either(owner, given) if call.name == "add_to" else owner, owner, given)
    return owner


def _of_a_model(reader: "Reader", owner: Value, call: Call) -> Value:
    state, name = reader.state, call.name
    reader.run_given(owner, computed(call.any))
    # These packages' functions also give frames and arrays.
    if name in names.TABLE_CHANGING_METHODS or name in _CONTAINER_CHANGES:
        state.store(owner, call.any)
    if name.startswith(names.MODEL_CHANGING_PREFIXES) and not _reads(call):
        state.change(t for t in reach(owner) if t.kind in ("model", "instance", "any"))
        if not name.startswith(("fit", "partial_fit")):
            state.store(owner, call.any)
        return new("table") if name in ("fit_transform", "fit_predict") else owner
    if "plot" in name or name in names.DRAWING_METHODS:
        return libraries.figure(state, call)
    if name in _PREDICTIONS:
        return new("table")
    return parts(owner) if name.startswith("get") or name in names.VIEWS else new("model")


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
    if name in names.READING_METHODS or name == "readlines":
        return new("container", items(owner), items(call.any))
    return unknown(reader, owner, call)


def _changed_container(reader: "Reader", owner: Value, call: Call) -> Value:
    stored = [call.any] if call.name in names.STORING_METHODS else []
    if call.name in names.MERGING_METHODS:
        stored = [*map(items, call.positional), *call.named.values()]
    if call.name == "update":  # Its argument may hold pairs.
        stored += [items(value) for value in stored]
    reader.state.store(owner, *stored)
    return either(items(owner), *call.values[1:])


def _of_anything(reader: "Reader", owner: Value, call: Call) -> Value:
    state, name = reader.state, call.name
    has_code = any(thing.code for thing in reach(owner))
    if name in names.DRAWING_METHODS:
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


def keyword_effects(reader: "Reader", owner: Value, call: Call) -> None:
    state = reader.state
    if call.has("inplace", "in_place"):
        state.change((owner if owner.things else call.first).now())
    elif any("*" in word for word in call.named) and call.name not in names.DRAWING_METHODS:
        state.change(owner.now(), sure=False)  # `**options` may hold `inplace`.
    overwrites = any(word.startswith("overwrite_") and call.has(word) for word in call.named)
    if overwrites or ("copy" in call.off and not owner.things and call.name not in names.VIEWS):
        state.change(call.any.now(), sure=False)
    if call.has("out"):
        state.change(parts(call.named["out"]).now())
    formula = call.argument(0, "formula")
    if formula and formula.text and "~" in formula.text:
        reader.load_words(formula.text)


def run_functions(reader: "Reader", owner: Value, call: Call) -> Value:
    """Runs functions that are arguments, as in `df.apply(f)`, unless they are only stored."""
    given = call.any
    for bound in (value for value in call.values if value.changes_when_called):
        reader.state.store(bound, items(either(owner, given)))
    if call.name in names.STORING_METHODS or not any(thing.code for thing in reach(given)):
        return NOTHING
    data = among(thing for thing in either(owner, given).now() if thing.kind != "function")
    if call.name == "pipe":
        return reader.run_given(given, data)
    # A frame hands over rows, groups or values, and a list its items.
    return reader.run_given(given, computed(data) if owner.is_a("table") else parts(data))


def _reads(call: Call) -> bool:
    return call.name in names.READING_METHODS or call.name.startswith(names.READING_PREFIXES)


_CONTAINER_CHANGES = (names.STORING_METHODS | names.MERGING_METHODS | names.REMOVING_METHODS) - {
    "add"
}
_BY_KIND = {
    "table": _of_a_table,
    "figure": _of_a_figure,
    "chart": _of_a_chart,
    "model": _of_a_model,
    "generator": _of_a_generator,
    "container": _of_a_container,
    "database": storage.method,
}
