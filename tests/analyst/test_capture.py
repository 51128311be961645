"""A step's outputs arrive on one thread while others are sending."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_agent.agent.cell_edits import apply_edit, stream
from jupyter_agent.analyst.kernel.capture import StepCapture
from jupyter_agent.base.secrets import Masker
from jupyter_agent.hosts.kernel.channel import EditLog
from jupyter_agent.notebook.protocol import IOPUB_TYPE

from support.kernel import PATIENCE


@pytest.mark.parametrize("kind", [IOPUB_TYPE, "comm_msg", "comm_open", "status"])
def test_a_message_that_is_no_output_never_waits_for_an_output(kind):
    # Its sender may hold the edit log, which the output is about to need.
    taken = []

    def listener(outputs, replace):
        taken.append(sender.submit(capture._take, kind, {"comm_id": "a"}).result(PATIENCE))

    capture = StepCapture(listener, {}, Masker())
    with ThreadPoolExecutor(1) as sender:
        assert capture._take("stream", {"name": "stdout", "text": "1\n"})
    assert taken == [False]


def printed(text, cell="a", name="stdout", replace=False):
    return {"op": "outputs", "id": cell, "outputs": [stream(name, text)], "replace": replace}


def test_what_is_printed_between_two_batches_reaches_the_page_as_one_piece():
    batches = []
    log = EditLog(batches.append, "notebook")
    for number in range(1000):
        log.add(printed(f"{number}\n"))
    log.flush()
    assert batches[0]["edits"] == [printed("".join(f"{n}\n" for n in range(1000)))]


PIECES = st.tuples(
    st.sampled_from("xyz"),
    st.sampled_from("ab"),
    st.sampled_from(["stdout", "stderr"]),
    st.booleans(),
)


@given(st.lists(st.none() | PIECES))
def test_joined_pieces_give_the_same_cells_wherever_the_batches_end(pieces):
    def after(edits):
        cells = [{"id": cell, "cell_type": "code", "outputs": []} for cell in "ab"]
        for edit in edits:
            apply_edit(cells, edit)
        return cells

    sent = []
    log = EditLog(lambda batch: sent.extend(deepcopy(batch["edits"])), "notebook")
    for piece in pieces:
        log.add(printed(*piece)) if piece else log.flush()
    log.close()
    one_by_one = after(printed(*piece) for piece in pieces if piece)
    assert after(sent) == one_by_one
    assert after(log.since(0)["edits"]) == one_by_one
