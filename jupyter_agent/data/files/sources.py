"""Finding the files that a path names: their format, and whether they fit in memory."""

import bz2
import glob
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import IO, cast

from ...base.errors import UsageError
from ..surroundings import data_files
from .dialect import find_encoding
from .wording import listed, size

MAX_FILES = 1000
# Real data seldom packs better than 20 to 1.
MAX_PACKING, ANY_PACKING_BYTES = 200, 200_000_000
FORMATS = "CSV, Excel, JSON or Parquet"

_START_BYTES = 65_536
_TRIAL_BYTES = 16_000_000
# In a container, the machine's free memory is not ours to use.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9]1AY",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "zip": rb"PK(\x03\x04|\x05\x06)",
}
_SIGNATURES = {
    "geo": rb"(?s)SQLite format 3\0.{52}GP(KG|1\d)|\0\0\x27\x0a\0{20}",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0",
    "sav": rb"\$FL[23]",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "pdf": rb"\s*%PDF-",
    "parquet": rb"PAR1[\x00-\x1f]",
    "feather": rb"ARROW1\0|FEA1\0",
    "sqlite": rb"SQLite format 3\0",
    "duckdb": rb"(?s).{8}DUCK.{4}\0",
    "excel": rb"\xd0\xcf\x11\xe0",
}
_WORKBOOKS = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "content.xml": "ods"}
_MARKUP = re.compile(r"(?i)\s*<(!doctype|!--|\?xml|(html|table|head|meta|body|div|style)\b)")
_GEOJSON = re.compile(r'"type"\s*:\s*"Feature(Collection)?"')
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*([\[{"\]]|-?\d[\d.]*\s*[,\]]))')


@dataclass(frozen=True)
class Source:
    #: As the user wrote it, which is how the cell names it.
    name: str
    #: "text", "json", "html", "folder", or one of the signatures' keys.
    kind: str = "text"
    #: In bytes, once unpacked. An estimate for a stream, which doesn't state its size.
    size: int = 0
    compression: str = ""
    #: The file that is read in a zip archive, and its neighbours.
    member: str = ""
    other_members: Sequence[str] = ()
    crowded_archive: bool = False
    workbook: str = "xls"
    #: For an address: the downloaded file, and whether the download used no credentials.
    copy: str = ""
    anonymous: bool = False
    #: The CSV that was made of a table in a document.
    content: bytes = b""

    @property
    def path(self) -> Path:
        return Path(self.copy or self.name).expanduser()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        packed = io.BytesIO(self.content) if self.content else self.path.open("rb")
        with packed, self.unpack(packed) as file:
            yield file

    @contextmanager
    def unpack(self, packed: IO[bytes]) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            file: object = packed
            if self.compression == "zip":
                file = stack.enter_context(zipfile.ZipFile(packed)).open(self.member)
            elif self.compression == "zstd":
                import zstandard

                file = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
            elif self.compression:
                file = {"gzip": gzip, "bz2": bz2, "xz": lzma}[self.compression].open(packed)
            yield stack.enter_context(cast(IO[bytes], file))


def is_address(name: str) -> bool:
    return re.match(r"\w{2,}://", name) is not None


def is_pattern(name: str) -> bool:
    has_wildcard = re.search(r"[*?[]", name) is not None
    return has_wildcard and not is_address(name) and not Path(name).expanduser().exists()


def find_sources(name: str, member: str = "") -> list[Source]:
    """The file `name`, or those that it matches. Quickly refuses what can't be a table."""
    if is_address(name):
        if not re.match(r"https?://[^/]|s3://[^*]+$", name):
            raise UsageError(f"{name} is no https:// or s3:// address of one table. Download it.")
        return []  # Nothing is fetched before it is approved.
    if not name.strip():
        raise UsageError("The path is empty. Name a file.")
    with refusing(name):
        names = _matches(name) if is_pattern(name) else [name]
    return [identify(Source(found), member) for found in names]


@contextmanager
def needing(extra: str, name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise UsageError(
            f"{name} needs {error.name}, which the `{extra}` extra has. Install it for this "
            f"kernel, in the project's folder: pip install '.[{extra}]'"
        ) from None


@contextmanager
def refusing(name: str) -> Iterator[None]:
    """Each library has its own exceptions for a damaged file. All get the same short message."""
    try:
        yield
    except UsageError:
        raise
    except ImportError as error:
        raise UsageError(f"{name} needs a library that isn't installed: {error}") from None
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 20]
        raise UsageError(
            f"{name} is {error.encoding} but for some bytes, as in {near!r}. Save it as UTF-8."
        ) from None
    except PermissionError:
        raise UsageError(f"{name} can't be read: permission denied. Check its rights.") from None
    except Exception as error:
        cause = str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise UsageError(
            f"{name} can't be read ({cause}). If it is damaged, cut short or locked with a "
            "password, get a new copy."
        ) from None


def choose(wanted: str, names: Sequence[str], noun: str, file: str) -> str:
    """The sheet, table or member that the user named, or numbered from 1."""
    numbers = {str(number): name for number, name in enumerate(names, 1)}
    loosely = {name.strip().casefold(): name for name in names}
    found = wanted if wanted in names else (numbers | loosely).get(wanted.strip().casefold())
    if found is None:
        raise UsageError(f"{file} has no {noun} {wanted!r}. Name one of: {listed(names, 30)}.")
    return found


def free_bytes() -> int:
    import psutil

    free = psutil.virtual_memory().available
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            free = min(free, int(Path(path).read_text()) - psutil.Process().memory_info().rss)
    return free


def fits(count: float) -> bool:
    # Small files are tried however little is free, since the system can usually find that much.
    return count < 1_000_000 or count < free_bytes()


def _matches(pattern: str) -> list[str]:
    found = glob.glob(str(Path(pattern).expanduser()), recursive=True)
    # Excel keeps a lock file, ~$name, beside each open workbook.
    names = sorted(n for n in found if Path(n).is_file() and not Path(n).name.startswith("~$"))
    if not names:
        raise UsageError(f"No file matches {pattern} (looking from {Path.cwd()}). Check it.")
    if len(names) > MAX_FILES:
        raise UsageError(
            f"{pattern} matches {len(names):,} files, and the limit is {MAX_FILES:,}. Narrow it."
        )
    return names


def identify(source: Source, member: str) -> Source:
    name = source.name
    with refusing(name):
        if source.path.is_dir():
            return _folder(source)
        source = replace(source, size=_size_on_disk(source.copy or name))
        start = _start(source)
        if packed := _recognised(_COMPRESSIONS, start):
            on_disk = source.size
            source = _in_zip(source, member) if packed == "zip" else _in_stream(source, packed)
            if source.size > max(ANY_PACKING_BYTES, on_disk * MAX_PACKING):
                raise UsageError(
                    f"{name} unpacks to about {size(source.size)}. Past {size(ANY_PACKING_BYTES)}, "
                    f"the limit is {MAX_PACKING} times an archive's size. If you trust it, "
                    "unpack it yourself."
                )
            if source.kind != "text":
                return source
            start = _start(source)
        kind = _kind(source, start)
    can_be_packed = kind in ("text", "json") or (kind == "excel" and source.member)
    if kind == "archive" or (packed and not can_be_packed):
        raise UsageError(f"{name} is an archive that can't be read in place. Unpack it first.")
    return replace(source, kind=kind)


def _recognised(signatures: dict[str, bytes], start: bytes) -> str:
    return next((kind for kind, magic in signatures.items() if re.match(magic, start)), "")


def _folder(source: Source) -> Source:
    if (source.path / "_delta_log").exists():
        raise UsageError(
            f"{source.name} is a Delta table, whose files also hold deleted rows. "
            "Read it with the deltalake package."
        )
    if not (count := sum(file.stat().st_size for file in source.path.rglob("*.parquet"))):
        raise UsageError(
            f"{source.name} can't be read: it is a folder with no Parquet files. Name a file in "
            f"it, or a pattern such as {Path(source.name, '*.csv')}."
        )
    return replace(source, kind="folder", size=count)


def _size_on_disk(name: str) -> int:
    path = Path(name).expanduser()
    if not path.exists():
        near = get_close_matches(path.name, [other.name for other in path.parent.glob("*")], n=1)
        elsewhere = (other for other in data_files() if Path(other).name == path.name)
        meant = next(elsewhere, near and path.with_name(near[0]))
        advice = f"Did you mean {meant}?" if meant else "Check its name."
        raise UsageError(f"There is no file {name} (looking from {Path.cwd()}). {advice}")
    if not path.is_file():
        raise UsageError(f"{name} is a pipe or a device. Save its data in a file, and name that.")
    return path.stat().st_size


def _start(source: Source) -> bytes:
    with source.open() as file:
        return file.read(_START_BYTES)


def _in_stream(source: Source, compression: str) -> Source:
    source = replace(source, compression=compression)
    with source.path.open("rb") as packed, source.unpack(packed) as file:
        unpacked = len(file.read(_TRIAL_BYTES))
        share = packed.tell() / source.size
        if unpacked == _TRIAL_BYTES and unpacked > packed.tell() * MAX_PACKING / 10:
            # Reading ahead blurs the ratio just where the limit depends on it, so count on.
            while unpacked <= ANY_PACKING_BYTES and (block := file.read(_TRIAL_BYTES)):
                unpacked += len(block)
            share = packed.tell() / source.size
    return replace(source, size=int(unpacked / share))


def _in_zip(source: Source, wanted: str) -> Source:
    with zipfile.ZipFile(source.path) as archive:
        sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
    if kind := next((kind for part, kind in _WORKBOOKS.items() if part in sizes), ""):
        return replace(source, kind="excel", workbook=kind, size=sum(sizes.values()))
    if any(name.lower().endswith(".shp") and "/" not in name for name in sizes):
        return replace(source, kind="geo", size=sum(sizes.values()))
    names = [name for name in sizes if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
    if not names:
        raise UsageError(f"{source.name} is an empty archive. Get a new copy.")
    member = max(names, key=sizes.__getitem__)
    # A name that isn't in the archive may be a sheet of its workbook.
    is_sheet = re.search(r"(?i)\.(xls.?|ods)$", member) and wanted not in names
    if wanted and not is_sheet:
        member = choose(wanted, names, "file", source.name)
    source = replace(
        source,
        size=sizes[member],
        compression="zip",
        member=member,
        other_members=[name for name in names if name != member],
        crowded_archive=len(sizes) > 1,
    )
    if _start(source).startswith(b"PK"):
        with source.open() as file, zipfile.ZipFile(file) as inner:
            count = sum(entry.file_size for entry in inner.infolist())
            for part in _WORKBOOKS.keys() & inner.namelist():
                return replace(source, kind="excel", workbook=_WORKBOOKS[part], size=count)
    return source


def _kind(source: Source, start: bytes) -> str:
    name = source.name
    if start[257:262] == b"ustar" or (source.compression and _recognised(_COMPRESSIONS, start)):
        return "archive"
    if kind := _recognised(_SIGNATURES, start):
        return kind
    if not (encoding := find_encoding([start]).name):
        raise UsageError(f"{name} is binary, in no known format. Save it as {FORMATS}.")
    if not (text := start.decode(encoding, "ignore")).strip():
        raise UsageError(f"{name} is empty. Export it again, or name another file.")
    if _MARKUP.match(text):
        return "html"
    if text.lstrip()[0] == "{" and _GEOJSON.search(text[:2000]):
        return "geo"
    inner = (source.member or name).lower()
    if re.search(r"\.(json|jsonl|ndjson|geojson)(\.\w+)?$", inner):
        return "json"
    return "json" if _JSON.match(text) and not re.search(r"\.[ct]sv\b", inner) else "text"
