"""Verifying an export: running its cells in a fresh kernel, and judging each cell and answer."""

import re
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...agent.effects import Effect
from ...base.metadata import RAISES_TAG, SKIP_TAG, Cell, Output, own_marker
from ...base.secrets import Masker
from ...notebook.masking import masked_outputs
from ...notebook.stale import output_text
from ...notebook.tracing import Evidence, no_longer_shown, trace
from ...notebook.tracing.markdown import links_in
from ...safety.guard.places import Places
from ...safety.guard.source import scan
from .causes import Causes
from .compare import difference, script_difference
from .fresh_kernel import FreshKernel, KernelDiedError, Rerun, fresh_kernel
from .noise import in_saved_order, measures_time
from .outputs import is_our_picture, spec_in, text_in
from .record import Origin, Verdict
from .sandbox.watch import only_looks
from .script import script_parts

_OLD_ANSWER = "the answer was written for other outputs or data: refresh it"
_DIED = {
    "output_type": "error",
    "ename": "DeadKernel",
    "evalue": "the kernel died",
    "traceback": [],
}
_FILE_DATABASES = re.compile(r"sqlite|duckdb")
_SERVER_DATABASES = re.compile(
    r"(?i)psycopg|postgres|pg8000|asyncpg|mysql|mariadb|odbc|mssql|oracle|snowflake|bigquery"
    r"|adbc_|connectorx|clickhouse|databricks|redshift|trino|pyspark|motherduck|\bmd:"
)


class Risks:
    """Effects that the sandbox can't contain. Each is repeated only if the user approves."""

    def __init__(self, cells: list[Cell], confirm: Callable[[str], bool] | None) -> None:
        self._confirm = confirm
        code = "\n".join(cell["source"] for cell in cells if cell["cell_type"] == "code")
        self._has_only_files = bool(
            _FILE_DATABASES.search(code) and not _SERVER_DATABASES.search(code)
        )
        self._refused: set[tuple[Effect, int]] = set()

    def in_source(self, source: str, loaded: set[str]) -> list[Effect]:
        """The effects that the sandbox can't detect. It asks about the others as they happen."""
        # A database in a file is changed in the sandbox's copy.
        has_server = not self._has_only_files or any(map(_SERVER_DATABASES.match, loaded))
        unseen = (
            one.effect for one in scan(source, {}, Places(())).sightings if not one.is_audited
        )
        return [
            effect
            for effect in dict.fromkeys(unseen)
            if effect.kind in ("install", "network")
            or (effect.kind == "process" and not only_looks(effect.target))
            or (effect.kind == "sql" and has_server)
            or (effect.kind == "outside" and "://" in effect.target)
        ]

    def allow(self, effect: Effect, number: int) -> bool:
        """A no is remembered. A yes isn't, because each time repeats the effect."""
        if not self._confirm or (effect, number) in self._refused:
            return False
        if self._confirm(f"To be verified, cell {number} must {effect}. Let it?"):
            return True
        self._refused.add((effect, number))
        return False

    def why_not(self, effect: Effect) -> str:
        why = "that was not approved" if self._confirm else "nobody could be asked"
        return f"It would {effect}, and {why}."


@dataclass
class Verification:
    verdicts: list[Verdict] = field(default_factory=list)
    reruns: dict[str, Rerun] = field(default_factory=dict)
    #: Python's and the packages'. Empty if the kernel died.
    versions: dict[str, Any] = field(default_factory=dict)
    #: A file that the cells read changed while they ran.
    input_changed: bool = False
    #: Includes the secrets in the fresh kernel's variables.
    mask: Masker = field(default_factory=Masker)
    #: By the id of an answer: the numbers that the fresh run doesn't support.
    faults: dict[str, list[str]] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return not self.unequal and not self.input_changed

    @property
    def unequal(self) -> set[str]:
        return {verdict.cell_id for verdict in self.verdicts if verdict.status != "same"}

    @property
    def completed(self) -> set[str]:
        return {one.cell_id for one in self.verdicts if one.status in ("same", "different")}

    @property
    def files_read(self) -> set[Path]:
        return {Path(path) for rerun in self.reruns.values() for path in rerun.read}

    def with_specs(self, cell: Cell) -> list[Output]:
        """A chart that was saved as a picture alone gets the fresh run's spec, if it's the same."""
        outputs: list[Output] = cell["outputs"]
        if cell["id"] not in self.reruns or cell["id"] in self.unequal:
            return outputs
        specs = list(filter(None, map(spec_in, self.reruns[cell["id"]].outputs)))
        charts = [output for output in outputs if spec_in(output) or is_our_picture(output)]
        by_output = dict(zip(map(id, charts), specs, strict=False))
        mime = "application/vnd.vegalite.v5+json"
        return [
            output | {"data": output["data"] | {mime: by_output[id(output)]}}
            if len(specs) == len(charts) and id(output) in by_output
            else output
            for output in outputs
        ]


@dataclass
class Verifier:
    kernel_name: str
    origin: Origin
    #: By cell id: its place in the input.
    numbers: dict[str, int]
    risks: Risks
    progress: Callable[[str], None]
    mask: Masker
    #: What runs is the script that is made of the cells.
    as_script: bool
    #: The cell ids of the notebook before it was pruned.
    all_ids: frozenset[str]

    def verify(self, cells: list[Cell], modules: list[str]) -> Verification:
        result = Verification(mask=self.mask)
        causes = Causes(cells, self.numbers, self.origin)
        script = script_parts(cells, self.numbers) if self.as_script else {}
        self.progress("Starting a fresh kernel")
        with fresh_kernel(self.kernel_name, self.origin.folder) as kernel:
            with suppress(KernelDiedError):
                self._run_all(kernel, cells, script, causes, result)
                result.versions = kernel.versions(modules)
            mirror = kernel.mirror
        above = ""
        broken: dict[str, str] = {}
        for cell in cells:
            if faults := result.faults.get(cell["id"]):
                which = cell["id"], self.numbers[cell["id"]]
                result.verdicts.append(
                    Verdict(*which, "different", "\n".join(faults), [_OLD_ANSWER])
                )
            if not _runs(cell):
                continue
            verdict = self._judge(cell, result, above, mirror)
            if verdict.status in ("different", "failed"):
                verdict.causes.extend(causes.of(cell["id"], result.reruns, broken))
            if verdict.status in ("failed", "not run"):
                broken[cell["id"]] = "failed" if verdict.status == "failed" else "was not run"
            result.verdicts.append(verdict)
            above += "".join(f"{line}\n" for line in cell["source"].split("\n") if "()" in line)
        return result

    def _run_all(
        self,
        kernel: FreshKernel,
        cells: list[Cell],
        script: dict[str, str],
        causes: Causes,
        result: Verification,
    ) -> None:
        total = sum(map(_runs, cells))
        opening = script.get("", "")
        for cell in cells:
            if _runs(cell):
                code = cell["source"]
                if script:
                    code = kernel.as_script(f"{opening}\n{script[cell['id']]}", "script.py")
                    opening = ""
                result.reruns[cell["id"]] = Rerun([_DIED])  # Kept if the kernel dies.
                rerun = self._run(kernel, cell, code, f"{len(result.reruns)} of {total}")
                self._ignore_what_varies(kernel, cell, rerun, causes)
                result.reruns[cell["id"]] = rerun
                result.mask = result.mask.knowing(kernel.ask("secrets") or ())
            elif own_marker(cell).get("role") == "answer":
                result.faults[cell["id"]] = self._check_answer(kernel, cell, cells)

    def _run(self, kernel: FreshKernel, cell: Cell, code: str, place: str) -> Rerun:
        number = self.numbers[cell["id"]]
        self.progress(f"Running cell {number} ({place})")
        approved: list[str] = []
        for effect in self.risks.in_source(cell["source"], kernel.loaded):
            if not self.risks.allow(effect, number):
                return Rerun(refused=effect)
            approved += ["process", "network"] if effect.kind == "install" else [effect.kind]
        return kernel.run(
            code,
            approved,
            allow=lambda effect: self.risks.allow(effect, number),
            still_running=lambda time: self.progress(f"Cell {number} has run for {time:.0f} s"),
        )

    def _ignore_what_varies(
        self, kernel: FreshKernel, cell: Cell, rerun: Rerun, causes: Causes
    ) -> None:
        """Uses the saved output where the only difference is a library's own randomness."""
        if "polars" in kernel.loaded and causes.varies_in_order(cell["id"]):
            whole = kernel.ask("polars_rows") or []
            rerun.outputs[:] = in_saved_order(cell["outputs"], rerun.outputs, whole)
        if "seaborn" in kernel.loaded:
            pairs = zip(_figures(cell["outputs"]), _figures(rerun.outputs), strict=False)
            for number, (saved, fresh) in enumerate(pairs):
                png = saved["image/png"]
                differs = png != fresh["image/png"]
                if differs and kernel.ask("differs_only_in_error_bars", number, png):
                    fresh["image/png"] = png

    def _check_answer(self, kernel: FreshKernel, answer: Cell, cells: list[Cell]) -> list[str]:
        """Uses the saved outputs, because a cell whose fresh outputs differ fails anyway."""

        def look_up(variable: str, reference: str) -> str:
            return kernel.ask("as_the_model_saw", variable, reference) or ""

        outputs = {cell["id"]: cell["outputs"] for cell in cells if _runs(cell)}
        return _answer_faults(answer, outputs, self.all_ids, look_up)

    def _judge(self, cell: Cell, result: Verification, above: str, mirror: str) -> Verdict:
        which = cell["id"], self.numbers[cell["id"]]
        rerun = result.reruns.get(cell["id"])
        if rerun is None:
            return Verdict(*which, "not run", "The kernel had died.")
        if rerun.refused:
            return Verdict(*which, "not run", self.risks.why_not(rerun.refused))
        saved = masked_outputs(cell["outputs"], result.mask)
        fresh = masked_outputs(rerun.outputs, result.mask)
        errors = [output for output in fresh if output["output_type"] == "error"]
        if errors and (errors == [_DIED] or RAISES_TAG not in cell["metadata"].get("tags", ())):
            return Verdict(*which, "failed", text_in(errors[0]).replace(mirror, "")[:500])
        timed = measures_time(cell["source"], above)
        compare = script_difference if self.as_script else difference
        diff = compare(saved, fresh, cell["source"], timed=timed, mirror=mirror)
        return Verdict(*which, "different" if diff else "same", diff)


def _figures(outputs: list[Output]) -> list[dict[str, Any]]:
    """The data of the outputs that matplotlib drew."""
    drawn = (output["data"] for output in outputs if text_in(output).startswith("<Figure"))
    return [data for data in drawn if "image/png" in data]


def _runs(cell: Cell) -> bool:
    return cell["cell_type"] == "code" and SKIP_TAG not in cell["metadata"].get("tags", ())


def _answer_faults(
    answer: Cell,
    outputs: dict[str, list[Output]],
    in_notebook: Container[str],
    look_up: Callable[[str, str], str],
) -> list[str]:
    """`outputs` are those of the exported cells, and `look_up` describes a variable."""
    if own_marker(answer).get("stale") and "**Stale:**" in answer["source"]:
        return ["The answer is marked as stale."]
    faults = []
    for entry in _entries(answer, "traced"):
        cell = str(entry.get("cell"))
        text = output_text(outputs[cell]) if cell in outputs else None
        if cell not in in_notebook:
            faults.append(f"{entry['text']} came from a cell that is gone.")
        elif text is not None and no_longer_shown([entry], cell, text):
            faults.append(f"Its cell no longer shows {entry['text']}.")
    for claim, cell in links_in(answer["source"]):
        # A number that was edited inside its link has no entry.
        if cell in outputs and not any(_has(claim, one) for one in _entries(answer, "traced")):
            found = trace(claim, "", [Evidence(cell, "", output_text(outputs[cell]) or "")])
            faults += (f"Its cell doesn't show {number}." for number in found.untraced)
    for entry in _entries(answer, "described"):
        variable = str(entry.get("variable"))
        text = look_up(variable, str(entry.get("reference", "")))
        if no_longer_shown([entry | {"cell": ""}], "", text):
            faults.append(f"{variable} no longer gives {entry['text']}.")
    return list(dict.fromkeys(faults))


def _entries(answer: Cell, field: str) -> list[dict[str, Any]]:
    """The stored entries, without those that the user has since edited out of the text."""
    stored = own_marker(answer).get(field)
    entries = (one for one in (stored if isinstance(stored, list) else ()) if isinstance(one, dict))
    return [
        one for one in entries if isinstance(one.get("text"), str) and _has(answer["source"], one)
    ]


def _has(text: str, entry: dict[str, Any]) -> bool:
    claim = re.escape(entry["text"].lstrip("\\$"))
    return bool(re.search(rf"(?<!\d){claim}(?!\d)", text))
