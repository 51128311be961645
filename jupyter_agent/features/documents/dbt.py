"""dbt's descriptions of models, sources and metrics. Neither dbt nor any Jinja is run.

The YAML files are what the user wrote last. The manifest adds what they lack, such as a package's
models. Git usually ignores it, so nothing but its descriptions is ever taken from it.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from ...data.definitions import Definitions
from ...safety.guard.places import stamp
from .project import MAX_FILES, Project, RefusedError
from .texts import text_of

DBT_FILE = re.compile(r".+\.(ya?ml|md)")
#: For one file. With aliases, a few lines of YAML can stand for millions of tables.
MAX_TABLES = 5000
MAX_MANIFEST_BYTES = 100_000_000
MAX_FAULTS = 3

_KINDS = ("model", "seed", "snapshot", "source", "metric")
_HAS_TABLES = re.compile(rf"(?m)^({'|'.join(_KINDS)})s:")
_BLOCK = re.compile(r"(?s){%-?\s*docs\s+(\w+)\s*-?%}(.*?)(?:{%-?\s*enddocs\s*-?%}|\Z)")
_REFERENCE = re.compile(r"""{{-?\s*doc\((?:[^(),]*,)?\s*['"](\w+)['"]\s*\)\s*-?}}""")


@dataclass
class DbtDocs:
    tables: list[Definitions] = field(default_factory=list)
    #: Those that gave a description.
    files: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Content:
    tables: Sequence[Definitions] = ()
    blocks: Mapping[str, str] = field(default_factory=dict)
    fault: str = ""


def read_dbt(project: Project, files: Sequence[Path]) -> DbtDocs:
    """`files` are those of the project that may be read."""
    folders = [path.parent for path in files if path.name == "dbt_project.yml"]
    starts = tuple(os.path.join(folder, "") for folder in folders)
    own = [
        path
        for path in files
        if DBT_FILE.fullmatch(path.name)
        and path.name != "dbt_project.yml"
        and (str(path).startswith(starts) or path.name in ("schema.yml", "schema.yaml"))
    ]
    for folder in dict.fromkeys([*folders, project.here, project.root]):
        manifest = folder / "target" / "manifest.json"
        if stamp(str(manifest)) and manifest.resolve() == manifest:  # Never through a link.
            own.append(manifest)
    contents = {path: _read(path, stamp(str(path))) for path in own}
    blocks = {name: text for one in contents.values() for name, text in one.blocks.items()}
    found, seen = DbtDocs(), set()
    for path, content in contents.items():
        if content.fault and len(found.faults) < MAX_FAULTS:
            name = project.name_of(path)
            found.faults.append(f"dbt's descriptions in {name} were not read: {content.fault}")
        if new := [table for table in content.tables if table.label not in seen]:
            seen |= {table.label for table in new}
            found.tables += (_filled(table, blocks) for table in new)
            found.files.append(project.name_of(path))
    return found


@lru_cache(maxsize=2 * MAX_FILES)
def _read(path: Path, version: object) -> _Content:
    """`version` changes with the file, so that each prompt parses only what is new."""
    try:
        if path.suffix == ".json":
            return _Content(_described(_in_manifest(path)))
        text = text_of(path, "It")
    except RefusedError as error:
        return _Content(fault=str(error))
    if path.suffix == ".md":
        return _Content(blocks={name: block.strip() for name, block in _BLOCK.findall(text)})
    if not _HAS_TABLES.search(text):
        return _Content()
    import yaml

    try:
        settings = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        return _Content(fault=f"Fix its YAML{f', at line {mark.line + 1}' if mark else ''}.")
    return _Content(_described(_in_yaml(settings)))


def _in_yaml(settings: object) -> Iterator[Definitions]:
    for kind in _KINDS if isinstance(settings, dict) else ():
        for node in _records(settings, f"{kind}s"):
            if kind == "source":
                schema = _text(node, "schema", "name")
                yield from (_definitions(one, kind, schema) for one in _records(node, "tables"))
            else:
                yield _definitions(node, kind)


def _in_manifest(path: Path) -> Iterator[Definitions]:
    try:
        if not path.is_file() or path.stat().st_size > MAX_MANIFEST_BYTES:
            raise RefusedError(f"It must be a file of up to {MAX_MANIFEST_BYTES // 10**6} MB.")
        manifest = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        raise RefusedError("It is not readable JSON. Run `dbt parse` to write it again.") from None
    for part in ("nodes", "sources", "metrics"):
        for node in _records(manifest, part):
            if (kind := node.get("resource_type")) in _KINDS:
                yield _definitions(node, kind, _text(node, "schema") if kind == "source" else "")


def _described(tables: Iterator[Definitions]) -> list[Definitions]:
    some = islice(tables, MAX_TABLES)
    return [table for table in some if table.table and (table.text or table.of_columns())]


def _definitions(node: Mapping[str, Any], kind: str, schema: str = "") -> Definitions:
    """Under the name that the table has in the database."""
    name = _text(node.get("config"), "alias") or _text(node, "alias", "identifier", "name")
    columns = {_text(one, "name"): _text(one, "description") for one in _records(node, "columns")}
    table = f"{schema}.{name}" if schema else name
    return Definitions(table, _text(node, "description"), columns, source=f"dbt {kind} ")


def _records(holder: object, key: str) -> list[dict[str, Any]]:
    """YAML has lists of them, and the manifest has them by name."""
    value = holder.get(key) if isinstance(holder, dict) else None
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [item for item in items if isinstance(item, dict)]


def _text(node: object, *keys: str) -> str:
    """The first of these that is text."""
    values = map(node.get, keys) if isinstance(node, dict) else ()
    return next((value.strip() for value in values if value and isinstance(value, str)), "")


def _filled(table: Definitions, blocks: Mapping[str, str]) -> Definitions:
    def fill(text: str) -> str:
        return (
            _REFERENCE.sub(lambda found: blocks.get(found[1], ""), text) if "{{" in text else text
        )

    columns = {name: fill(text) for name, text in table.columns.items()}
    return replace(table, text=fill(table.text), columns=columns)
