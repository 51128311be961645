"""Editing and viewing files, without a kernel."""

import codecs
import os
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_agent.features.editor import change, viewing
from jupyter_agent.features.editor.modules import user_modules
from jupyter_agent.features.editor.text import EditError, Text
from jupyter_agent.features.editor.viewing import view_file, view_folder

ENCODINGS = [
    ("utf-8", b""),
    ("utf-8", codecs.BOM_UTF8),
    ("utf-16-le", codecs.BOM_UTF16_LE),
    ("utf-16-be", codecs.BOM_UTF16_BE),
    ("utf-16-le", b""),
    ("cp1252", b""),
]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("encoding", "mark"), ENCODINGS)
def test_encodings_and_line_ends_are_kept(tmp_path, encoding, mark, end):
    def saved(text):
        return mark + text.replace("\n", end).encode(encoding)

    text = Text.of(saved("café\nthé\nlait"), "a.txt")
    assert text.replaced("café\nthé", "crème\n\n€") == saved("crème\n\n€\nlait")
    assert text.inserted(0, "à") == saved("à\ncafé\nthé\nlait")
    assert text.inserted(3, "a\nb\n") == saved("café\nthé\nlait\na\nb")
    assert text.rewritten("é\n") == saved("é\n")
    (path := tmp_path / "a.txt").write_bytes(saved("café\nthé\nlait"))
    assert view_file(path, 1, 2, 1000) == "1\tcafé\n2\tthé"
    assert view_file(path, 3, 0, 1000) == "3\tlait"


def test_mixed_line_ends_and_stray_bytes_stay():
    text = Text.of(b"\xc3\xa9 \xff\na\r\nb\r\nc\n", "a.txt")
    assert text.replaced("b", "x\ny") == b"\xc3\xa9 \xff\na\r\nx\r\ny\r\nc\n"


@pytest.mark.parametrize(
    ("data", "old", "new", "message"),
    [
        (b"a\nb\na\n", "a", "", "lines 1 and 3"),
        (b"aaa", "aa", "", "more than once"),
        (b"if a:\n\tb\n", "if a:\n    b", "", "other spaces"),
        (b"a\r\nb", "a\n\nb", "", "not in the file"),
        (b"a", "", "b", "Give the text"),
        (b"# coding: latin-1\nx", "x", "€", "iso-8859-1, has no"),
        (b"\x89PNG\0\0\0\rIHDR\0\0\0\1", "PNG", "", "not a text file"),
    ],
)
def test_a_replacement_that_is_unclear_or_would_lose_something(data, old, new, message):
    with pytest.raises(EditError, match=message):
        Text.of(data, "a.py").replaced(old, new)


def test_a_write_keeps_the_mode_and_an_error_keeps_the_file(tmp_path, monkeypatch):
    (path := tmp_path / "run.sh").write_text("old")
    path.chmod(0o750)
    change.write_whole(path, b"new")
    assert path.stat().st_mode & 0o777 == 0o750

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        change.write_whole(path, b"newer")
    path.chmod(0o444)
    with pytest.raises(EditError, match="read-only"):
        change.write_whole(path, b"newer")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["new"]


@given(st.lists(st.text("aé ", max_size=6), min_size=1), st.sampled_from(["\n", "\r\n"]), st.data())
def test_a_range_has_the_right_lines_wherever_blocks_end(tmp_path, monkeypatch, lines, end, data):
    monkeypatch.setattr(viewing, "BLOCK_CHARACTERS", 8)
    (path := tmp_path / "a.txt").write_bytes("".join(line + end for line in lines).encode())
    first = data.draw(st.integers(1, len(lines)))
    wanted = [f"{number}\t{line}" for number, line in enumerate(lines, 1)][first - 1 : first + 1]
    assert view_file(path, first, first + 1, 1000) == "\n".join(wanted)


@pytest.mark.parametrize("start", [b"a,b\n" * 300_000, b"a" * 2_000_000], ids=["lines", "a line"])
def test_a_file_of_5_gb_is_viewed_in_part_and_not_edited(tmp_path, start):
    (path := tmp_path / "big.csv").write_bytes(start)
    os.truncate(path, 5_000_000_000)
    tracemalloc.start()
    try:
        assert 1000 < len(view_file(path, 1, 0, 5000)) < 5200
        with pytest.raises(EditError, match="too large"):
            change.read_whole(path)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    for attempt in (lambda: change.read_whole(path), lambda: view_file(path, 1, 0, 100)):
        with pytest.raises(EditError, match="not a regular file"):
            attempt()


def test_a_folder_is_listed_two_levels_deep(tmp_path):
    for name in (".git/config", "src/deep/a.py", *(f"many/{n:02}" for n in range(30))):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x")
    (tmp_path / "loop").symlink_to(tmp_path)
    lines = view_folder(tmp_path).split("\n")
    assert lines[:4] == [".git/", "loop (a link)", "many/", "  00 (1 bytes)"]
    assert lines[-3:] == ["  [10 more]", "src/", "  deep/"]


def test_the_users_modules_are_found_whatever_the_folder_is_called(tmp_path, monkeypatch):
    (here := tmp_path / "team-packages").mkdir()
    monkeypatch.chdir(here)
    files = {"helpers": "helpers.py", "six": ".venv/lib/site-packages/six.py"}
    assert [*user_modules({name: str(here / file) for name, file in files.items()})] == ["helpers"]
