"""What counts as the same output."""

import pytest

from jupyter_agent.agent.cell_edits import stream
from jupyter_agent.features.export.compare import difference
from jupyter_agent.features.export.noise import measures_time
from jupyter_agent.features.export.outputs import IPYWIDGET_MIME, PLOTLY_MIME

from support.exports import shown

TIMED = "start = time.time()\nfit()\nprint(time.time() - start)"
LABELLED = (
    "start = time.time()\nprint(f'Late: {late} min')\nprint('On time:', n)\n"
    "spent = time.time() - start\nprint(f'took {spent:.1f}s')"
)


def differs(saved, fresh, source=""):
    timed = measures_time(source, "")
    return bool(difference(saved, fresh, source, timed=timed, mirror="/tmp/mirror"))


@pytest.mark.parametrize(
    ("saved", "fresh", "source", "expected"),
    [
        ("<A at 0x7f3a2c001d90>", "<A at 0x10b2c4f50>", "", False),
        ("0xff00", "0xff01", "", True),
        ("[0.30000000000000004 2.2e-16]", "[0.3  0.0]", "", False),
        ("1234567.12", "1234567.13", "", True),
        ("100000000000000001", "100000000000000002", "", True),
        ("1700000000.25", "1700000001.25", "", True),
        ("-1.5", "1.5", "", True),
        ("version 1.2.3", "version 1.2.4", "", True),
        (
            "CPU times: user 3 ms\nWall time: 4 ms\n7",
            "CPU times: user 1 s\nWall time: 2 s\n7",
            "",
            False,
        ),
        (
            "9 ns ± 1 ns per loop (mean of 7 runs)",
            "2 μs ± 3 ns per loop (mean of 7 runs)",
            "",
            False,
        ),
        ("50%\r100%| 9/9 [00:01<00:00, 8.1it/s]", "100%| 9/9 [00:03<00:00, 1.2s/it]", "", False),
        ("Took 1.2 s, score 0.9", "Took 31.55 s, score 0.9", TIMED, False),
        ("Took 1.2 s, score 0.9", "Took 1.2 s, score 0.8", TIMED, True),
        ("Elapsed: 0.52", "Elapsed: 0.61", TIMED, False),
        ("0.52", "0.61", TIMED, False),
        ("Delivery took 12 min", "Delivery took 15 min", "print(waits)", True),
        ("/home/a.csv", "/tmp/mirror/home/a.csv", "", False),
        ("{'a', 'b'}", "{'b', 'a'}", "", False),
        ("{('a', 1), (\"it's\", 2)}", "{(\"it's\", 2), ('a', 1)}", "", False),
        ("{'a': 1, 'b': 2}", "{'b': 2, 'a': 1}", "", True),
        ("Late: 12 min\nOn time: 12", "Late: 47 min\nOn time: 12", LABELLED, True),
        ("On time: 12\ntook 0.1s", "On time: 47\ntook 0.1s", LABELLED, True),
        ("On time: 12\ntook 0.1s", "On time: 12\ntook 0.9s", LABELLED, False),
        ("Cost per loop: 12", "Cost per loop: 47", "", True),
        ("p = 1e-15", "p = 1e-50", "", True),
        ("Writing a.py", "Overwriting a.py", "%%writefile a.py\nx = 1", False),
        ("a\nb", "a", "", True),
        ("a", "a\nb", "", True),
    ],
)
def test_text(saved, fresh, source, expected):
    assert differs([stream("stdout", saved)], [stream("stdout", fresh)], source) is expected


def test_warnings_widgets_and_the_pieces_of_a_stream_dont_count():
    widget = shown({IPYWIDGET_MIME: {"model_id": "1"}, "text/plain": "Slider"})
    fresh = [stream("stdout", "a"), stream("stderr", "Warning"), widget, stream("stdout", "b\n")]
    assert not differs([stream("stdout", "ab\n")], fresh)


def test_a_table_is_compared_by_its_words_even_where_its_text_leaves_them_out():
    def table(name, value):
        html = f"<style>#{name} {{}}</style><table id={name}><tr><td>{value}</td></tr></table>"
        return [shown({"text/html": html, "text/plain": "..."})]

    assert not differs(table("T_1", 5), table("T_2", 5))
    assert differs(table("T_1", 5), table("T_1", 6))


def test_a_plotly_chart_is_compared_by_its_values():
    def chart(values):
        return [shown({PLOTLY_MIME: {"data": [{"y": values}]}})]

    assert not differs(chart([1, 2]), chart({"dtype": "i1", "bdata": "AQI="}))
    assert differs(chart([1, 3]), chart({"dtype": "i1", "bdata": "AQI="}))
    assert differs(chart([1, 2]), [])
