"""dbt's descriptions reach the model."""

import json
import re
from pathlib import Path

import pytest

from jupyter_agent.features.documents.dbt import read_dbt
from jupyter_agent.features.documents.project import Project

SCHEMA = """
version: 2
models:
  - name: orders
    config: {alias: t444}
    description: One row for each order.
    columns:
      - {name: st, description: '{{ doc("status") }}'}
      - {name: amt, description: 'Refunds, in cents. {{ env_var("X") }}'}
      - {name: id, tests: [unique]}
      - nonsense
  - name: undescribed
sources:
  - name: shop
    tables: [{name: users, identifier: usr, description: Everybody who signed up.}]
metrics:
  - {name: churn, description: No order for a quarter.}
"""
MANIFEST = {
    "nodes": {
        "model.a": {"resource_type": "model", "alias": "t444", "description": "Out of date."},
        "model.b": {
            "resource_type": "model",
            "name": "fees",
            "raw_code": "select 'private'",
            "columns": {"fee": {"name": "fee", "description": "Stripe's fee."}},
        },
        "test.c": {"resource_type": "test", "name": "unique_id", "description": "A test."},
    }
}


@pytest.fixture(autouse=True)
def _in_a_dbt_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        ".gitignore": "target/\nprivate.yml",
        "dbt/dbt_project.yml": "name: shop\nmodels:\n  shop: {+materialized: view}",
        "dbt/models/_models.yml": SCHEMA,
        "dbt/models/private.yml": "models: [{name: hidden, description: Ignored.}]",
        "dbt/models/docs.md": "{% docs status %}\nX is cancelled.\n{% enddocs %}",
        "dbt/target/manifest.json": json.dumps(MANIFEST),
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def read():
    project = Project()
    found = read_dbt(project, project.walk(re.compile(".+"), 60).files)
    said = [(table.of_table() | table.of_columns()).items() for table in found.tables]
    return [f"{label}: {text}" for items in said for label, text in items], found.faults


def test_the_yaml_comes_first_and_the_manifest_adds_the_rest():
    assert read() == (
        [
            "dbt model t444: One row for each order.",
            "dbt model t444.st: X is cancelled.",
            'dbt model t444.amt: Refunds, in cents. {{ env_var("X") }}',
            "dbt source shop.usr: Everybody who signed up.",
            "dbt metric churn: No order for a quarter.",
            "dbt model fees.fee: Stripe's fee.",
        ],
        [],
    )


def test_a_broken_file_is_named_and_the_others_are_read():
    read()
    Path("dbt/models/more.yml").write_text("models:\n  - name: [a\nb: c")
    Path("dbt/models/odd.yml").write_text("models: 5\nsources: [{tables: {a: [1]}}]")
    Path("dbt/target/manifest.json").write_text("{")
    said, faults = read()
    assert len(said) == 5
    assert "dbt/models/more.yml were not read: Fix its YAML, at line 3." in faults[0]
    assert "dbt parse" in faults[1]


def test_a_manifest_is_not_read_through_a_link(tmp_path_factory):
    moved = Path("dbt/target").rename(tmp_path_factory.mktemp("out") / "target")
    Path("dbt/target").symlink_to(moved)
    assert "Stripe" not in str(read())


def test_descriptions_choose_among_500_tables_and_stay_here_under_schema(kernel, model):
    kernel.execute(
        "import sqlite3\ndb = sqlite3.connect(':memory:')\n"
        "db.executescript(';'.join(f'CREATE TABLE t{n} (st, amt)' for n in range(500)));"
    )
    model.script("Hello.", "Hello.", "Hello.")
    assert "descriptions of 4 tables in dbt/models/_models.yml" in kernel.ask("Refunds?").text
    assert "  t444 (table): st, amt\n  499 more" in model.sent()
    assert "- dbt model t444.st: X is cancelled." in model.sent()
    assert "dbt's descriptions" not in kernel.ask("And now?").text
    assert model.sent().count("X is cancelled") == 1
    kernel.ask("And now?", "--privacy schema")
    assert "cancelled" not in model.sent()
