"""The extras of pyproject.toml agree with `all` and with what `doctor` reports."""

import tomllib

from packaging.requirements import Requirement

from jupyter_agent.hosts.doctor import EXTRAS

from support import ROOT


def test_doctor_knows_each_extra_and_all_has_those_that_need_no_program():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    first = {name: Requirement(one[0]) for name, one in project["optional-dependencies"].items()}
    features = first.keys() - {"all", "dev", "heavy", "lab"}
    assert {name: first[name].name for name in features} == EXTRAS
    assert first["all"].extras == features - {"browser", "r"}
