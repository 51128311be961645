"""What shows when the user sets the root logger to DEBUG."""

import logging
import re

import pytest

from jupyter_agent import ToolCallAgent, tool

from support.kernel import text_of
from support.replies import Raw, call, calls, chart, code

STEP = """\
logging.debug("from the step")
logging.getLogger("mine").info("from its logger")
import requests
requests.get({url!r}).status_code"""


@pytest.mark.kernel
def test_only_the_users_own_logs_reach_the_cells(company, fresh_kernel, model, site):
    """`company` comes first, to take this machine's own proxy away from the kernel."""
    kernel, url = fresh_kernel, site.serve(Raw(200, b"town,n\nOslo,1\nLima,2\n"), "/a.csv")
    ran = kernel.run(
        "import logging\n"
        "logging.basicConfig(level=logging.DEBUG, format='LOG %(name)s: %(message)s')\n"
        "%load_ext jupyter_agent"
    )
    model.script(
        calls(call("load_data", path=url)),
        code(STEP.format(url=url)),
        chart("df", "bar", x="town", y="n"),
        "It is **done**.",
    )
    shown = ran.text + kernel.ask("Go.", "--approve none").text
    assert len(kernel.with_role("step")) == 3
    shown += "".join(text_of(cell.outputs) for cell in kernel.with_role("step"))
    assert set(re.findall(r"LOG ([\w.]+):", shown)) == {"root", "mine", "urllib3.connectionpool"}
    assert shown.count('"GET /a.csv') == 1  # The step's request, and not our download.


def test_a_tool_and_a_logger_with_its_own_level_still_show(model, caplog):
    @tool
    def stock() -> int:
        """Count the stock."""
        logging.getLogger("mine").debug("Counting")
        return 1

    def loggers():
        caplog.clear()
        model.script(calls(call("stock")), "One.")
        assert ToolCallAgent(tools=[stock]).run("Count.").answer == "One."
        return {record.name for record in caplog.records}

    caplog.set_level(logging.DEBUG)
    assert loggers() == {"mine"}
    caplog.set_level(logging.DEBUG, "httpx2")
    assert loggers() == {"mine", "httpx2"}
