"""A value as text that is equal for equal values. It runs inside kernels too."""

import io
import random
import types

import numpy as np
import pandas as pd


def fingerprint(value, depth=0):
    def inner(part):
        return fingerprint(part, depth + 1)

    if depth > 6:
        return "..."
    if isinstance(value, pd.DataFrame | pd.Series):
        axes = [(axis.names, axis.tolist()) for axis in value.axes]
        extra = value.attrs, getattr(value, "name", None), vars(value).get("note")
        return repr((value.to_numpy(object).tolist(), axes, repr(value.dtypes), extra))
    if isinstance(value, np.ndarray):
        return repr(value)
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, random.Random):
        return repr(value.getstate())
    if isinstance(value, io.StringIO):
        return repr((value.getvalue(), value.tell()))
    if isinstance(value, dict):
        return repr([(key, inner(item)) for key, item in value.items()])
    if isinstance(value, list | tuple):
        return repr([inner(item) for item in value])
    if isinstance(value, set):
        return repr(sorted(value))
    if isinstance(value, types.FunctionType):
        return inner([value.__defaults__, [c.cell_contents for c in value.__closure__ or ()]])
    if isinstance(value, type):
        return inner({key: item for key, item in vars(value).items() if key[0] != "_"})
    if type(value).__module__.startswith("polars"):
        return repr(value)
    if hasattr(value, "__dict__") and not isinstance(value, types.ModuleType):
        return inner(vars(value))
    return inner([getattr(value, s, None) for s in getattr(value, "__slots__", ())]) + repr(value)
