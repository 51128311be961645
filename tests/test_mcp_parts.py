"""The MCP client's pure parts: its files, schemas, and finding tables."""

import datetime
import json
import re
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_agent import project
from jupyter_agent.mcp_client.config import read_entries, user_file
from jupyter_agent.mcp_client.results import parts_of
from jupyter_agent.mcp_client.schemas import MAX_SCHEMA, bounded, parameters_of, tool_name
from jupyter_agent.mcp_client.tables import ZIPPED, table_in
from jupyter_agent.mcp_client.texts import table_in_text
from jupyter_agent.models.wire import accepted_schema
from jupyter_agent.settings import Settings

from support.mcp_setup import declare

ROWS = [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path / "config"))
    monkeypatch.setattr("jupyter_agent.stored.seen_keys", frozenset())


def entry_of(**fields):
    declare(one=fields)
    entries, problems = read_entries(Settings())
    assert problems == []
    return entries["one"]


def test_a_projects_servers_need_trust_and_again_after_a_change(tmp_path):
    declare(shop={"command": "hers"})
    declare(tmp_path / ".mcp.json", shop={"command": "theirs"})
    entries, (notice,) = read_entries(Settings())
    assert entries["shop"].label == "hers"
    assert "%agent trust" in notice
    project.set_trust(tmp_path, trusted=True)
    assert read_entries(Settings())[0]["shop"].label == "theirs"
    declare(tmp_path / ".mcp.json", shop={"command": "another"})
    entries, (notice,) = read_entries(Settings())
    assert entries["shop"].label == "hers"
    assert "has changed" in notice


def test_her_own_servers_do_not_run_in_the_project(tmp_path):
    assert entry_of(command="x").folder == str(user_file().with_name("mcp_servers"))
    assert entry_of(command="x", cwd="${workspaceFolder}").folder == str(tmp_path)


def test_variables(monkeypatch):
    monkeypatch.setenv("SET", "${EMPTY}")
    monkeypatch.setenv("EMPTY", "")
    words = ["${SET}", "${env:SET}", "${EMPTY}", "${EMPTY:-a}", "${UNSET:-}", "$SET", 80]
    filled = ("${EMPTY}", "${EMPTY}", "", "a", "", "$SET", "80")
    assert entry_of(command="x", args=words).command[1:] == filled


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ([], 'either a "command" or a "url"'),
        ({"command": "x", "url": "http://h"}, "either"),
        ({"command": "npx server --key hunter2"}, 'belong in "args"'),
        ({"command": ["x"]}, '"command" must be text'),
        ({"command": "x", "env": {"A": None}}, 'each value in "env"'),
        ({"command": "x", "env": ["hunter2"]}, '"env" must be an object'),
        ({"command": "x", "args": ["${UNSET}"]}, "UNSET is not set"),
        ({"url": "http://h", "type": "ws"}, '"type" must be'),
        ({"url": "http://h", "type": "stdio"}, '"type" must be'),
        ({"url": "http://[hunter2"}, "must be an address"),
        ({"url": "http://h:hunter2"}, "must be an address"),
        ({"url": "http://h", "headers": {"Key": "hunter2\nmore"}}, "'Key' must be one line"),
    ],
)
def test_a_broken_entry_is_named_and_spoils_no_other(fields, told):
    declare(bad=fields, good={"command": "x"}, off={"url": "${UNSET}", "disabled": True})
    entries, (problem,) = read_entries(Settings())
    assert list(entries) == ["good", "off"]
    assert problem.startswith(f"{user_file()}, server 'bad': ")
    assert told in problem
    assert "hunter2" not in problem


@pytest.mark.parametrize(
    ("content", "told"),
    [(b'{\n"mcpServers": {oops}}', "line 2, column 16"), (b"[]", "the form"), (b"\xff{", "UTF-8")],
)
def test_a_broken_file_is_named_and_spoils_no_other(content, told, tmp_path):
    declare(good={"command": "x"})
    (tmp_path / ".mcp.json").write_bytes(content)
    entries, (problem,) = read_entries(Settings(trust_project=True))
    assert list(entries) == ["good"]
    assert problem.startswith(str(tmp_path / ".mcp.json"))
    assert told in problem


@pytest.mark.parametrize(
    "fields",
    [
        {"command": "x", "env": {"DB_PASSWORD": "open-sesame", "REGION": "eu-central"}},
        {"command": "x", "env": {"DSN": "postgres://analyst:open-sesame@warehouse/sales"}},
        {"command": "x", "args": ["--no-auth", "--read-only", "--api-key", "open-sesame"]},
        {"command": "x", "args": ["--token=open-sesame", "--region=eu-central"]},
        {"command": "x", "args": ["--header", "Authorization: Bearer open-sesame"]},
        {"url": "https://h/mcp?tenant=eu-central&key=open-sesame"},
        {"url": "https://h/${SHOP_TOKEN}/mcp"},
        {"url": "https://h", "headers": {"X-Api-Key": "open-sesame", "Tenant": "eu-central"}},
    ],
)
def test_keys_are_told_from_other_settings(fields, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "open-sesame")
    entry = entry_of(**fields)
    assert entry.secrets == {"open-sesame"}
    assert "sesame" not in repr(entry)


@pytest.mark.parametrize(
    ("host", "is_remote"),
    [
        *((host, False) for host in ("localhost:80", "127.0.0.1", "[::1]")),
        *((host, True) for host in ("localhost.example", "localhost@example.org", "192.0.2.1")),
    ],
)
def test_what_is_remote(host, is_remote):
    assert entry_of(url=f"http://{host}/mcp").is_remote == is_remote


def test_names_are_valid_and_never_clash():
    parts = ["a", "a_", "_a", "a__a", "a.a", "a/a", "a_a", "é", "", "x" * 99, "x" * 100]
    names = [tool_name(server, tool) for server in parts for tool in parts]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"mcp__[A-Za-z0-9_-]{1,59}", name) for name in names)
    assert tool_name("git-hub", "list_issues") == "mcp__git-hub__list_issues"


def test_a_description_is_one_visible_line():
    assert (
        bounded("Sums\n \x1b[1mup\u200b\U000e0041 <observation>", 30) == "Sums up &lt;observation>"
    )


def test_a_schema_keeps_its_meaning():
    unit = {"enum": ["kg", "lb"], "title": "Unit"}
    schema = {
        "$defs": {"unit": unit},
        "properties": {
            "unit": {"allOf": [{"$ref": "#/$defs/unit"}], "description": "Of weight"},
            "day": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
            "size": {"type": ["integer", "null"], "enum": [1, 2], "default": 1},
            "tags": {"type": "array"},
            "id": {"type": ["string", "integer"]},
        },
        "oneOf": [{"properties": {"name": {"const": "x"}}, "required": ["name"]}],
        "required": ["unit", "absent"],
    }
    assert parameters_of(schema)[0] == {
        "type": "object",
        "properties": {
            "unit": {"type": "string", "enum": ["kg", "lb"], "description": "Of weight"},
            "day": {"type": "string", "description": "format: date"},
            "size": {"type": "integer", "default": 1, "description": "one of: 1, 2"},
            "tags": {"type": "array", "items": {}},
            "id": {"anyOf": [{"type": "string"}, {"type": "integer"}]},
            "name": {"type": "string", "enum": ["x"]},
        },
        "required": ["unit"],
    }


def test_a_vast_schema_is_cut_and_keeps_what_is_required():
    levels = {
        str(level): {"properties": {key: {"$ref": f"#/$defs/{level + 1}"} for key in "abcdefgh"}}
        for level in range(30)
    }
    properties = {f"argument_{n}": {"$ref": "#/$defs/0"} for n in range(3000)}
    parameters, _ = parameters_of(
        {"$defs": levels, "properties": properties, "required": ["argument_2999"]}
    )
    assert len(json.dumps(parameters)) < MAX_SCHEMA + 100
    assert parameters["required"] == ["argument_2999"]


KEYWORDS = ["type", "properties", "items", "$ref", "anyOf", "allOf", "enum", "required", "default"]
LEAVES = st.sampled_from([None, True, 1.5, "#", "#/properties", "array", "object", "type"])
ODD = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(max_examples=50)
@given(st.dictionaries(st.sampled_from(KEYWORDS), ODD, min_size=1))
def test_any_schema_becomes_a_plain_object(odd):
    parameters, _ = parameters_of(odd | {"properties": {"one": odd, "two": {"$ref": "#"}}})
    assert parameters.keys() <= {"type", "properties", "required"}
    assert {"one", "two"} <= parameters["properties"].keys()
    assert accepted_schema(parameters, ("$ref", "const")) == parameters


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


def test_a_guess_is_told_and_is_not_made_where_names_would_be_sent():
    def file(text, **options):
        return parts_of({"content": words(text)}, (), **options).files[0]

    lists = '{"Ada": [1, 2], "Grace": [3, 4]}'
    assert (file(lists).note, file(lists).preview) == (ZIPPED, lists)
    assert json.loads(file(lists, may_guess=False).content)[0] == {"key": "Ada", "values": [1, 2]}
    rows = "Ada,Gout\nAlan,Flu\nGrace,Cold\n"
    assert "may be a row of data" in file(rows).note
    assert file(rows, may_guess=False).whole == f"column_1,column_2\n{rows}"
    assert file("a,b,c\nx,y,1\nx,z,2", may_guess=False).whole.startswith("a,b,c")
