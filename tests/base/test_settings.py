"""Settings, and the folder that counts as the project."""

import pytest

from jupyter_agent.base.errors import UsageError
from jupyter_agent.base.project import project_root
from jupyter_agent.base.settings import load_settings


@pytest.mark.parametrize(
    ("flags", "expected"),
    [({"timeout": "1e9"}, "0.001 to 1000000"), ({"budget": "-1"}, "0 or more")],
)
def test_the_error_for_a_number_out_of_range_names_the_range(flags, expected):
    with pytest.raises(UsageError, match=f"must be a number, {expected}"):
        load_settings(flags)


def test_a_home_folder_behind_a_link_is_no_project(tmp_path, monkeypatch):
    real = tmp_path.resolve() / "disk"
    (real / ".agents").mkdir(parents=True)
    (real / "download").mkdir()
    (tmp_path / "home").symlink_to(real)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "home/download")
    assert project_root() == real / "download"
