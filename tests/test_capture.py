"""A step's outputs arrive on one thread while others are sending."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from jupyter_agent.kernel.capture import StepCapture
from jupyter_agent.notebook.protocol import IOPUB_TYPE

from support.kernel import PATIENCE


@pytest.mark.parametrize("kind", [IOPUB_TYPE, "comm_msg", "comm_open", "status"])
def test_a_message_that_is_no_output_never_waits_for_an_output(kind):
    # Its sender may hold the edit log, which the output is about to need.
    taken = []

    def listener(outputs, replace):
        taken.append(sender.submit(capture._take, kind, {"comm_id": "a"}).result(PATIENCE))

    capture = StepCapture(listener, {})
    with ThreadPoolExecutor(1) as sender:
        assert capture._take("stream", {"name": "stdout", "text": "1\n"})
    assert taken == [False]
