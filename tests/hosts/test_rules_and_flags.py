"""Reading what the user writes: rules, and a prompt's first line."""

import pytest

from jupyter_agent.agent.rules import parse_rules, verdict_on
from jupyter_agent.hosts.kernel.flags import without_again


def test_a_rule_holds_where_a_path_or_an_address_has_brackets(tmp_path, monkeypatch):
    (folder := tmp_path.resolve() / "sales [old]").mkdir()
    monkeypatch.chdir(folder)
    rules = parse_rules("deny delete:data/*, deny network:[::1]:*", ())
    assert verdict_on(rules, "delete", str(folder / "data" / "a.csv"), "ask") == "deny"
    assert verdict_on(rules, "delete", str(folder / "a.csv"), "ask") == "ask"
    assert verdict_on(rules, "network", "[::1]:80", "ask") == "deny"


@pytest.mark.parametrize(
    ("source", "left"),
    [
        ("%%agent --again\nWhy?", "%%agent\nWhy?"),
        ("%%agent --refresh --critic --again\nWhy?", "%%agent --critic\nWhy?"),
        ("%%agent --again\nWhat is --again for?", "%%agent\nWhat is --again for?"),
        ("%%agent What is --again for?", "%%agent What is --again for?"),
    ],
)
def test_no_flag_is_left_that_would_make_run_all_ask_anew(source, left):
    assert without_again(source) == left
