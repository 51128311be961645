"""Running cells under the checks with no kernel, and reading the planted mistakes."""

import linecache
import tomllib

from jupyter_agent.safety.checks.history import Histories
from jupyter_agent.safety.checks.watch import Watcher

from . import ROOT

#: The kinds of finding for each row of the table in docs/checks.md.
KINDS = {
    1: {"join_repeats_rows"},
    2: {"join_loses_rows"},
    3: {"missing_group", "missing_filtered", "dropna"},
    4: {"conversion"},
    5: {"absent_value"},
    6: {"mean_of_means"},
    7: {"duplicates", "sentinel", "mixed_units"},
    8: {"partial_period", "last_day"},
    9: {"scored_on_training_rows", "leakage", "shuffled_time_series"},
}


def planted(name):
    whole = tomllib.loads((ROOT / f"benchmarks/planted/{name}.toml").read_text("utf-8"))
    return [{"setup": whole.get("setup"), **case} for case in whole["case"]]


class Cells:
    """One namespace. `setup` stands for the user's cells, and is not checked."""

    def __init__(self, setup="", **variables):
        self.names = {"__name__": "__main__", "display": print, **variables}
        self._histories = Histories()
        name = f"<setup {id(self)}>"
        linecache.cache[name] = 0, None, setup.splitlines(True), name
        exec(compile(setup, name, "exec"), self.names)

    def run(self, code):
        """Returns the step's report."""
        watcher = Watcher(code, self.names, self._histories)
        with watcher.active():
            exec(watcher.compiled(code), self.names)
        return watcher.report

    def findings(self, *steps):
        reports = [self.run(code) for code in steps]
        assert not [error for report in reports for error in report.errors]
        return [finding for report in reports for finding in report.findings()]
