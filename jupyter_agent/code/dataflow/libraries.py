"""The state that libraries keep: settings, random generators, the current figure, databases."""

import re

from . import names
from .state import SETTINGS, State
from .values import NOTHING, Call, Value, new, reach

STYLE = "plot style"
GLOBAL_GENERATORS = ("numpy", "random", "torch", "tensorflow")

_SEED_KEYWORDS = ("random_state", "seed", "rng", "generator")
_MAY_DRAW = re.compile(
    r"cross_val|(learning|validation)_curve|datasets\.make_|bootstrap|permutation|kmeans|k_means"
    r"|differential_evolution|basinhopping|annealing|simulate|generate_sample|rand"
)


def package_of(path: str) -> str:
    return path.partition(".")[0]


def module(state: State, path: str) -> Value:
    """An unknown package is an object like any other, which each call may change."""
    package = package_of(path)
    if package in names.STATELESS_PACKAGES and package != "duckdb":
        return Value(path=path)
    thing = state.objects[f"package {package}"]
    state.modules.add(thing)
    if package == "duckdb":
        thing.kind = "database"
    return Value(frozenset([thing]), path)


def imported(state: State, name: str) -> None:
    package = package_of(name)
    if package:
        state.facts.traits.packages.add(package)
    first = name not in state.packages
    state.packages |= {name, package}
    adds = re.search(r"__future__|experimental|mplot3d|\.pandas$", name)
    if first and (adds or name in names.EXTENDING_PACKAGES):
        state.change_hidden(SETTINGS)
    elif first and name != package:
        state.change_hidden(f"submodule {name}")


def member(state: State, owner: Value, name: str) -> Value:
    path = f"{owner.path}.{name}"
    if path in state.packages:  # `a.b` works only after `import a.b`, whichever import bound `a`.
        state.read_hidden(f"submodule {path}")
    if name == "rcParams":
        state.read_hidden(STYLE)
    return NOTHING if name in names.CONSTANTS and not owner.things else Value(owner.things, path)


def item(owner: Value) -> Value:
    if owner.path == "os.environ":
        return NOTHING
    return new("table") if package_of(owner.path) == "numpy" else owner


def configure(state: State, path: str) -> None:
    package = package_of(path)
    if package in names.STATELESS_PACKAGES:
        state.change_hidden(STYLE if package in names.PLOT_PACKAGES else SETTINGS)


def is_setting(path: str) -> bool:
    package, *middle, name = path.split(".") if "." in path else (path, "")
    if names.SETTING_OBJECTS.intersection(middle) or path.startswith("sys.path."):
        return name not in ("get", "keys", "items", "values", "copy")
    if name == "set":
        return package == "seaborn"
    return name in names.SETTING_FUNCTIONS or name.startswith(names.SETTING_PREFIXES)


def draw(state: State, generator: str, surely: bool = True) -> None:
    """Before a seed is set, the draws above make no difference."""
    if generator in state.seeded:
        state.read_hidden(f"generator {generator}")
        state.change_hidden(f"generator {generator}")
    elif surely:
        state.facts.traits.unseeded = True


def chance(state: State, path: str, call: Call) -> Value | None:
    """Notes what a function does to random generators. For one that makes a generator, gives it."""
    package, name = package_of(path), call.name
    is_random = "random" in path.split(".")[:-1]
    generator = "numpy" if package in ("scipy", "pylab") else package
    has_seed = bool(call.positional) or call.has(*call.named)
    if name in names.GENERATORS and (is_random or package == "torch"):
        state.facts.traits.unseeded |= not has_seed
        return new("generator", call.any, used_up=True)
    if "seed" in name.lower() or (is_random and name in ("set_state", "setstate")):
        if not has_seed:
            state.seeded.discard(generator)
            state.change_hidden(SETTINGS)
            return None
        own = generator in GLOBAL_GENERATORS and name != "set_random_seed"
        for one in [generator] if own else GLOBAL_GENERATORS:
            state.seeded.add(one)
            if own:
                state.replace_hidden(f"generator {one}")
            else:
                state.change_hidden(f"generator {one}")
    elif is_random or (package in ("torch", "pylab") and name.startswith("rand")):
        draw(state, generator)
    elif package == "secrets" or name in ("uuid4", "uuid1", "urandom"):
        state.facts.traits.unseeded = True
    elif name in names.DRAW_FROM_NUMPY or (package == "sklearn" and call.has("shuffle")):
        if not call.has(*_SEED_KEYWORDS) and "shuffle" not in call.off:
            draw(state, "numpy")
    elif package not in names.KNOWN_PACKAGES or _MAY_DRAW.search(path):
        may_draw(state)
    return None


def may_draw(state: State) -> None:
    for generator in state.seeded:
        draw(state, generator)


def method_chance(state: State, owner: Value, call: Call) -> None:
    if call.name in ("sample", "rvs") and not owner.is_a("generator"):
        if not call.has(*_SEED_KEYWORDS):
            draw(state, "numpy")
    elif call.name.startswith(("fit", "partial_fit")) or _MAY_DRAW.search(call.name):
        if not owner.is_a("generator") and not _is_steady(owner):
            may_draw(state)
    elif call.name in ("split", "resample") and owner.is_a("model"):
        may_draw(state)


def _is_steady(model: Value) -> bool:
    inner = (thing for thing in reach(model) if thing.kind not in ("table", "container"))
    return model.is_a("model") and all(thing.steady for thing in inner)


def figure(state: State, call: Call, starts: bool = False) -> Value:
    """The figure that a plotting call draws on."""
    state.read_hidden(STYLE)
    state.facts.draws = True
    if call.has("ax"):
        state.change(call.named["ax"].now())
        return call.named["ax"]
    if state.figure is None or (starts and not call.has("num")):
        state.figure = new("figure")
    state.read(state.figure)
    state.change(state.figure.now())
    return state.figure


def pyplot(state: State, path: str, call: Call) -> Value:
    drawing = ".pyplot." in path or not path.startswith(("matplotlib.", "mpl_toolkits."))
    if not drawing or re.search(r"palette|cmap|\.cm\.|load_dataset|_style|_context", path):
        state.read_hidden(STYLE)
        return new("table" if call.name == "load_dataset" else "library", call.any)
    if call.name in ("show", "close") and state.figure is None:
        return Value()
    drawn = figure(state, call, starts=call.name in names.NEW_FIGURES and not call.positional[2:])
    state.change((t for t in reach(call.any) if t.kind == "figure"), sure=False)
    if call.name in ("show", "close") and state.is_certain:
        state.figure = None
    return drawn
