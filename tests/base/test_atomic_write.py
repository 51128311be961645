import os
import stat
import sys
from pathlib import Path
from typing import Any

import pytest

from jupyter_agent.base.files import atomic_write


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path: Path) -> None:
    path = tmp_path / "folder" / "a.txt"
    path.parent.mkdir()
    path.write_text("old")

    def write_half() -> None:
        with atomic_write(path) as file:
            file.write(b"ne")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert (path.read_text(), os.listdir(path.parent)) == ("old", ["a.txt"])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
@pytest.mark.parametrize(
    ("options", "mode"), [({}, 0o754), ({"mode": 0o600}, 0o600), ({"secret": True}, 0o600)]
)
def test_the_draft_has_its_final_mode_before_it_has_content(
    tmp_path: Path, options: dict[str, Any], mode: int
) -> None:
    path = tmp_path / "a.txt"
    path.write_text("old")
    path.chmod(0o754)
    with atomic_write(path, **options) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
        file.write(b"new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)
