"""What SQL is taken to do. The guard's own tests cover the changes that it asks about."""

import pytest

from jupyter_agent.code.sql import changes_session, only_queries


@pytest.mark.parametrize(
    ("script", "is_query"),
    [
        ("-- all\n(SELECT * FROM t); FROM u", True),
        ("PRAGMA table_info(t)", True),
        ("SELECT a INTO u FROM t", False),
        ("SELECT run('DELETE FROM t')", False),
        ("SELECT 1; ALTER TABLE t ADD b INT", False),
        ("\0 FROM t", False),
        (" ", False),
        (None, False),
    ],
)
def test_only_a_script_that_surely_changes_nothing_is_a_query(script, is_query):
    assert only_queries(script) is is_query


@pytest.mark.parametrize(
    ("script", "changes"),
    [
        ("SELECT 1; SET threads = 2", True),
        ("ATTACH ", True),
        ("PRAGMA foreign_keys=ON", True),
        ("PRAGMA table_info(t)", False),
        ("UPDATE t SET a = '; use b'", False),
    ],
)
def test_a_change_to_the_connection_is_found(script, changes):
    assert changes_session(script) is changes
