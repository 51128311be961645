"""Files at an address. A copy is inspected, and the cell reads from the address itself."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, build_opener

from ...base.errors import UsageError
from ...code.writing import call, literal
from .sources import Source, free_bytes, identify, needing
from .wording import size

_SILENCE_SECONDS, _BLOCK_BYTES = 60, 1_000_000
#: Is called with each address that a site redirects to, and raises an error to refuse it.
Permit = Callable[[str], None]


def download(address: str, folder: str, member: str, permit: Permit) -> Source:
    copy = Path(folder, "copy")
    anonymous = False
    try:
        if address.startswith("s3://"):
            anonymous = _from_bucket(address, copy)
        else:
            _from_site(address, copy, permit)
    except HTTPError as error:
        error.close()
        raise UsageError(
            f"{address} answered {error.code} ({error.reason}). Check the address. If it needs a "
            "login, download the file yourself."
        ) from None
    except OSError as error:
        cause = f"{type(error).__name__}: {getattr(error, 'reason', error)}"
        raise UsageError(
            f"{address} can't be fetched ({cause}). Check the address, and your access to it."
        ) from None
    return identify(Source(address, copy=str(copy), anonymous=anonymous), member)


def storage_options(source: Source) -> dict[str, Any]:
    """Without them, pandas would reach a Parquet file by another library than the one we used."""
    is_bucket = source.name.startswith("s3://")
    return {"storage_options": {"anon": source.anonymous}} if is_bucket else {}


def download_lines(source: Source) -> list[str]:
    """The lines that make `_file`, for the readers that take no address."""
    if not source.name.startswith("s3://"):
        return [f"_file = urlretrieve({literal(source.name)})[0]"]
    bucket = call("s3fs.S3FileSystem", anon=literal(source.anonymous), skip_instance_cache="True")
    return ['_file = mkdtemp() + "/copy"', f"{bucket}.get_file({literal(source.name)}, _file)"]


def _from_site(address: str, copy: Path, permit: Permit) -> None:
    class Asking(HTTPRedirectHandler):
        def redirect_request(self, *arguments: Any) -> Any:
            permit(arguments[-1])
            return super().redirect_request(*arguments)

    room = _room(copy)
    with build_opener(Asking).open(address, timeout=_SILENCE_SECONDS) as reply:
        stated = int(reply.headers.get("content-length", 0))
        with copy.open("wb") as file:
            while _fits(address, max(stated, file.tell()), room) and (
                block := reply.read(_BLOCK_BYTES)
            ):
                file.write(block)
    if copy.stat().st_size < stated:
        raise UsageError(f"The download of {address} was cut short. Try again.")


def _from_bucket(address: str, copy: Path) -> bool:
    """Whether it took anonymous access, as a public bucket does where there are no credentials."""
    with needing("s3", address):
        import s3fs
        from botocore.exceptions import NoCredentialsError

    def get(*, anonymous: bool) -> bool:
        bucket = s3fs.S3FileSystem(anon=anonymous, skip_instance_cache=True)
        is_folder = bucket.info(address)["type"] == "directory"
        _fits(address, bucket.du(address) if is_folder else bucket.size(address), _room(copy))
        bucket.get(address, str(copy), recursive=is_folder)
        return anonymous

    try:
        return get(anonymous=False)
    except NoCredentialsError:
        return get(anonymous=True)


def _room(copy: Path) -> int:
    return min(shutil.disk_usage(copy.parent).free, free_bytes()) // 2


def _fits(address: str, count: int, room: int) -> bool:
    if count > room:
        raise UsageError(
            f"{address} has more than {size(room)}, which is too big for the free memory or disk. "
            "Download it yourself, and load the file."
        )
    return True
