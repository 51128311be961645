"""An MCP server's names and schemas, as providers take them."""

import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_agent.features.mcp.schemas import MAX_SCHEMA, bounded, parameters_of, tool_name
from jupyter_agent.models.wire import accepted_schema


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
