"""Finding the tables in an MCP server's results."""

import datetime
import json
from decimal import Decimal

import pytest

from jupyter_agent.features.mcp.json_tables import ZIPPED, table_in
from jupyter_agent.features.mcp.results import parts_of
from jupyter_agent.features.mcp.text_tables import table_in_text

ROWS = [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]


@pytest.mark.parametrize(
    ("value", "rest"),
    [
        (ROWS, ""),
        ({"page": {"items": ROWS, "next": "n"}, "ok": 1}, '{"ok": 1, "page": {"next": "n"}}'),
        ({"columns": ["a", "b"], "rows": [[1, "x"], [2, "y"]], "cut": 1}, '{"cut": 1}'),
        ({"columns": [{"name": "a"}, {"name": "b"}], "data": [[1, "x"], [2, "y"]]}, ""),
        ({"fields": [{"n": 1}] * 3, "rows": ROWS}, '{"fields": [{"n": 1}, {"n": 1}, {"n": 1}]}'),
        ({"a": [1, 2], "b": ["x", "y"]}, ""),
    ],
)
def test_tables_in_json(value, rest):
    table = table_in(value)
    assert (json.loads(table.text), table.rest) == (ROWS, rest)


@pytest.mark.parametrize(
    ("text", "suffix"),
    [
        ('a,b\r\n1,"x,\ny"\r\n2,z', ".csv"),
        (",b\n0,x\n1,y", ".csv"),
        ("a;b\n1,5;x\n2;y", ".csv"),
        ("a\tb\n1\t\n2\t", ".tsv"),
        ("\n".join(map(json.dumps, ROWS)), ".json"),
        (str(ROWS), ".json"),
        ("Hello, Ada\nWell, then\nBye, now", None),
        ("12:00:01,5 started\n12:00:02,7 ran\n12:00:03,9 ended", None),
        ("a,b\n1,2\n3", None),
        ("a,b\n1,2", None),
        ("[1, 2, 3]", None),
        ('[{"a": 1}, {"b": 2}]', None),
        ("[" * 5000, None),
        ("{}", None),
        ("", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_tables_in_text(text, suffix):
    table = table_in_text(text)
    assert (table and table.suffix) == suffix


def words(*texts):
    return [{"type": "text", "text": text} for text in texts]


@pytest.mark.parametrize(
    ("result", "texts", "suffixes"),
    [
        ({"content": words(*map(json.dumps, ROWS))}, [], [".json"]),
        (
            {"content": words("Two.", json.dumps(ROWS)), "structuredContent": ROWS},
            ["Two."],
            [".json"],
        ),
        ({"content": words("Hi."), "structuredContent": {"content": "Hi."}}, ["Hi."], []),
        ({"content": words('{"n":1}'), "structuredContent": {"n": 1}}, ['{"n": 1}'], []),
        ({"content": words("a,b\n1,2\n3,4"), "structuredContent": {"r": ROWS}}, [], [".json"]),
        ({"content": words("a,b\n1,2\n3,4"), "isError": True}, ["a,b\n1,2\n3,4"], []),
        (
            {
                "content": [
                    {"type": "resource", "resource": {"mimeType": "text/csv", "text": "a\n1"}}
                ]
            },
            [],
            [".csv"],
        ),
        (
            {"content": [{"type": "resource_link", "name": "n", "uri": "u"}]},
            ["[a link to n: u]"],
            [],
        ),
        (
            {"content": [{"type": "audio", "data": "A"}]},
            ["[audio content, which can't be used here]"],
            [],
        ),
    ],
)
def test_the_parts_of_a_result(result, texts, suffixes):
    parts = parts_of(result, ())
    assert (parts.texts, [file.suffix for file in parts.files]) == (texts, suffixes)


MARKDOWN = "| a | b |\n|--:|:--|\n| 1 | x \\| y |\n| **2** | |"


@pytest.mark.parametrize(
    ("text", "saved", "texts"),
    [
        (f"Rows:\n\n{MARKDOWN}\n\nDone.", ["a,b\n1,x | y\n2,\n"], ["Rows:\n\n\nDone."]),
        (f"{MARKDOWN}\n\n{MARKDOWN}", ["a,b\n1,x | y\n2,\n"] * 2, []),
        ("Found 2 rows:\na,b\n1,2\n3,4", ["a,b\n1,2\n3,4\n"], ["Found 2 rows:"]),
        (f"Found 2 rows:\n{json.dumps(ROWS)}\n[end]", [ROWS], ["Found 2 rows:\n[end]"]),
        (f"Found: {ROWS}", [ROWS], ["Found:"]),
        (
            "[(1, 'x'), (2, 'y')]",
            [[{"column_1": 1, "column_2": "x"}, {"column_1": 2, "column_2": "y"}]],
            [],
        ),
    ],
)
def test_tables_among_words(text, saved, texts):
    parts = parts_of({"content": words(text)}, ())
    found = [json.loads(f.content) if f.suffix == ".json" else f.whole for f in parts.files]
    assert (found, parts.texts) == (saved, texts)


@pytest.mark.parametrize(
    "text",
    [
        '{"tables":["orders","users"],"views":["v1","v2"]}',
        f'Cut short: [{{"id": 1, "items": {json.dumps(ROWS)}}}, {{"id',
        f"{MARKDOWN}\n| 3 | a | bar |",
        "[{'a': print(1)}, {'a': print(2)}]",
        "[{'a': datetime.date(2024, 13, 1)}, {'a': 1}]",
        "[{(1, 2): 1}, {(1, 2): 2}]",
    ],
)
def test_what_is_no_table_is_read_as_it_came(text):
    parts = parts_of({"content": words(text)}, ())
    assert (parts.files, parts.texts) == ([], [text])


def test_pythons_own_values_are_read_without_being_run():
    zone = datetime.timezone(datetime.timedelta(hours=-5))
    times = [datetime.date(2024, 1, 2), datetime.datetime(2024, 1, 2, 3, tzinfo=zone)]
    values = [*times, Decimal("1.50"), Decimal("0.1234567890123456789"), float("nan"), -1]
    table = table_in_text(str([{"a": value} for value in values]))
    assert [row["a"] for row in json.loads(table.text)] == [
        *(time.isoformat() for time in times),
        *(1.5, "0.1234567890123456789", None, -1),
    ]


def test_a_guess_is_reported_and_is_not_made_where_names_would_be_sent():
    def file(text, **options):
        return parts_of({"content": words(text)}, (), **options).files[0]

    lists = '{"Ada": [1, 2], "Grace": [3, 4]}'
    assert (file(lists).note, file(lists).preview) == (ZIPPED, lists)
    assert json.loads(file(lists, may_guess=False).content)[0] == {"key": "Ada", "values": [1, 2]}
    rows = "Ada,Gout\nAlan,Flu\nGrace,Cold\n"
    assert "may be a row of data" in file(rows).note
    assert file(rows, may_guess=False).whole == f"column_1,column_2\n{rows}"
    assert file("a,b,c\nx,y,1\nx,z,2", may_guess=False).whole.startswith("a,b,c")
