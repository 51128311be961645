"""NumPy arrays and xarray's labelled ones."""

from functools import partial
from typing import Any

from .columns import is_sampled, positions, sample_note
from .description import Description, Part
from .lazy import DASK_ADVICE
from .values import FEW_VALUES, few, is_a, label, listed, short, type_name


def describe_array(value: Any) -> Description | None:
    if is_a(value, "numpy", "ndarray"):
        return Description(f"{type(value).__name__} {value.shape} {_content(value)}")
    if is_a(value, "scipy.sparse", "sparray", "spmatrix"):
        return Description(f"{type_name(value)} {value.shape} {value.dtype}, sparse")
    if is_a(value, "xarray", "Dataset"):
        return _labelled(value, "", value.variables)
    if is_a(value, "xarray", "DataArray"):
        coordinates = {name: c.variable for name, c in value.coords.items()}
        name = "" if value.name is None else f" {label(value.name)}"
        return _labelled(value, f"{name} {_variable(value.variable)}", coordinates)
    return None


def _content(array: Any) -> str:
    import numpy as np

    dtype = str(array.dtype)[:600]
    if isinstance(array, np.memmap):
        return f"{dtype}, on disk"
    if array.dtype.names or not array.size:
        return dtype
    plain = np.asarray(array)
    read = positions(array.size) if is_sampled(array.size) else slice(None)
    if array.dtype.kind not in "iufmM":
        return f"{dtype}: {few(plain.flat, array.size)}"
    values = plain.flat[read]
    missing = np.isnan(values)
    if (mask := np.ma.getmask(array)) is not np.ma.nomask:
        missing |= np.asarray(mask).flat[read]
    present = values[~missing]
    facts = [f"{missing.sum():,} missing"] if missing.any() else []
    if len(present) > FEW_VALUES:
        facts.insert(0, f"{short(present.min())} to {short(present.max())}")
    elif len(present):
        facts.insert(0, few(present, len(present)))
    return f"{dtype}: {'; '.join(facts)}{sample_note(array.size)}"


def _labelled(value: Any, own: str, variables: Any) -> Description:
    def say(name: Any, deep: bool) -> str:
        role = "coordinate " if name in value.coords else ""
        return f"{role}{_variable(variables[name])}"

    sizes = listed([f"{name}: {size:,}" for name, size in value.sizes.items()])
    parts: dict[str, Part] = {label(name): partial(say, name) for name in variables}
    held = [*variables.values(), *([value.variable] if own else [])]
    advice = DASK_ADVICE if any(variable.chunks for variable in held) else ""
    return Description(f"{type_name(value)}{own}, sizes ({sizes})", parts, advice)


def _variable(variable: Any) -> str:
    # Its public attributes would read a file or compute, and xarray has no public test for that.
    is_loaded = getattr(variable, "_in_memory", False)
    content = _content(variable.values) if is_loaded else f"{variable.dtype}, lazy"
    units = f"; in {short(variable.attrs['units'])}" if "units" in variable.attrs else ""
    return f"({', '.join(map(str, variable.dims))}) {content}{units}"
