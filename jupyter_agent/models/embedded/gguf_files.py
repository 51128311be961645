"""Choosing among a repository's GGUF files by their names. A large model comes in parts."""

import re
from collections.abc import Collection

#: A path that is safe to write under the cache's folder.
GGUF_PATH = r"(?:\w[\w.+-]*/)*\w[\w.+-]*\.gguf"
#: Best first. With fewer bits a model writes poor code, and with 16 it is several times slower.
QUANTIZATIONS = (
    *("q4_k_m", "q4_0", "q4_k_s", "q4_k", "q4_k_l", "q4_k_xl", "iq4_xs", "iq4_nl", "q4_1", "mxfp4"),
    *("q5_k_m", "q5_k_s", "q5_k", "q5_k_l", "q5_k_xl", "q5_0", "q5_1"),
    *("q6_k", "q6_k_l", "q6_k_xl", "q8_0", "q8_k_xl", "q4", "q5", "q6", "q8"),
)

_PART = re.compile(r"(.*)-\d{5}-of-(\d{5})\.gguf")
_QUANTIZATION = re.compile(
    r"(?<![a-z\d])([it]?q\d(?:_(?:\d|k|x*[sl]|m|nl))*|b?fp?(?:16|32)|mxfp4)(?![a-z\d])"
)


def parts_of(path: str) -> list[str]:
    """All the files of the model that this file belongs to. llama.cpp is given the first."""
    if not (part := _PART.fullmatch(path)):
        return [path]
    return [f"{part[1]}-{n:05}-of-{part[2]}.gguf" for n in range(1, int(part[2]) + 1)] or [path]


def models_among(paths: Collection[str]) -> list[str]:
    """The first file of each model that has all its parts. An mmproj file only reads images."""
    usable = (path for path in paths if re.fullmatch(GGUF_PATH, path) and "mmproj" not in path)
    firsts = {parts_of(path)[0] for path in usable}
    return sorted(first for first in firsts if all(part in paths for part in parts_of(first)))


def preferred(repo: str, paths: Collection[str]) -> str:
    """The model to use when the user names no file, or "" if none is a safe guess."""
    models = sorted(models_among(paths), key=lambda path: (path.count("/"), len(parts_of(path))))
    # A repository with Q2_K in its own name is no accident.
    for wanted in filter(None, [*QUANTIZATIONS, _quantization(repo)]):
        for path in models:
            if _quantization(path) == wanted:
                return path
    # An imatrix file holds the statistics for quantizing, and no model.
    return next((path for path in models if not _quantization(path) and "imatrix" not in path), "")


def _quantization(name: str) -> str:
    found: list[str] = _QUANTIZATION.findall(name.lower())
    return found[-1] if found else ""
