"""Running an export's cells in a fresh kernel, and judging each."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..notebook.metadata import RAISES_TAG, SKIP_TAG, Cell
from .causes import Causes
from .compare import difference
from .fresh_kernel import FreshKernel, KernelDiedError, Rerun, fresh_kernel
from .noise import measures_time
from .outputs import Output, is_our_picture, spec_in, text_in
from .record import Origin
from .report import Verdict
from .risks import Risks

_DIED = {
    "output_type": "error",
    "ename": "DeadKernel",
    "evalue": "the kernel died",
    "traceback": [],
}


@dataclass
class Verification:
    verdicts: list[Verdict] = field(default_factory=list)
    reruns: dict[str, Rerun] = field(default_factory=dict)
    #: Python's and the packages'. Empty if the kernel died.
    versions: dict[str, Any] = field(default_factory=dict)
    #: A file that it read was changed meanwhile.
    was_disturbed: bool = False

    @property
    def is_proof(self) -> bool:
        return not self.unequal and not self.was_disturbed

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

    def verify(self, cells: list[Cell], modules: list[str]) -> Verification:
        code = [cell for cell in cells if _runs(cell)]
        result = Verification()
        self.progress("Starting a fresh kernel")
        with fresh_kernel(self.kernel_name, self.origin.folder) as kernel:
            with suppress(KernelDiedError):
                for count, cell in enumerate(code, 1):
                    # It stands if the kernel dies.
                    result.reruns[cell["id"]] = Rerun([_DIED])
                    result.reruns[cell["id"]] = self._run(kernel, cell, f"{count} of {len(code)}")
                result.versions = kernel.versions(modules)
            mirror = kernel.mirror
        causes, above = Causes(cells, self.numbers, self.origin), ""
        broken: dict[str, str] = {}
        for cell in code:
            verdict = self._judge(cell, result.reruns.get(cell["id"]), above, mirror)
            if verdict.status in ("different", "failed"):
                verdict.causes.extend(causes.of(cell["id"], result.reruns, broken))
            if verdict.status in ("failed", "not run"):
                broken[cell["id"]] = "failed" if verdict.status == "failed" else "was not run"
            result.verdicts.append(verdict)
            above += "".join(f"{line}\n" for line in cell["source"].split("\n") if "()" in line)
        return result

    def _run(self, kernel: FreshKernel, cell: Cell, place: str) -> Rerun:
        number = self.numbers[cell["id"]]
        self.progress(f"Running cell {number} ({place})")
        approved: list[str] = []
        for effect in self.risks.in_source(cell["source"], kernel.loaded):
            if not self.risks.allow(effect, number):
                return Rerun(refused=effect)
            approved += ["process", "network"] if effect.kind == "install" else [effect.kind]
        return kernel.run(
            cell["source"],
            approved,
            allow=lambda effect: self.risks.allow(effect, number),
            still_running=lambda time: self.progress(f"Cell {number} has run for {time:.0f} s"),
        )

    def _judge(self, cell: Cell, rerun: Rerun | None, above: str, mirror: str) -> Verdict:
        which = cell["id"], self.numbers[cell["id"]]
        if rerun is None:
            return Verdict(*which, "not run", "The kernel had died.")
        if rerun.refused:
            return Verdict(*which, "not run", self.risks.why_not(rerun.refused))
        errors = [output for output in rerun.outputs if output["output_type"] == "error"]
        if errors and (errors == [_DIED] or RAISES_TAG not in cell["metadata"].get("tags", ())):
            return Verdict(*which, "failed", text_in(errors[0]).replace(mirror, "")[:500])
        timed = measures_time(cell["source"], above)
        diff = difference(
            cell["outputs"], rerun.outputs, cell["source"], timed=timed, mirror=mirror
        )
        return Verdict(*which, "different" if diff else "same", diff)


def _runs(cell: Cell) -> bool:
    return cell["cell_type"] == "code" and SKIP_TAG not in cell["metadata"].get("tags", ())
