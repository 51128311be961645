"""Files at an address. A copy is inspected, and the cell reads from the address itself."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from ...base.errors import UsageError
from ...base.network import avoids_proxy, extra_bundles, first_cause, suits_urllib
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
    except OSError as error:
        cause = f"{type(error).__name__}: {first_cause(error)}"
        raise UsageError(
            f"{address} can't be fetched ({cause}). Check the address, and your access to it."
        ) from None
    return identify(Source(address, copy=str(copy), anonymous=anonymous), member)


def pandas_reaches(source: Source) -> bool:
    """pandas fetches with urllib, which can't get out of every company's network."""
    return not source.name.lower().startswith(("http://", "https://")) or suits_urllib(source.name)


def storage_options(source: Source) -> dict[str, Any]:
    """Without them, pandas would reach a Parquet file by another library than the one we used."""
    is_bucket = source.name.startswith("s3://")
    return {"storage_options": {"anon": source.anonymous}} if is_bucket else {}


def download_lines(source: Source) -> list[str]:
    """The lines that make `_file`, for the readers that take no address."""
    if not pandas_reaches(source):
        return _company_lines(source.name)
    if not source.name.startswith("s3://"):
        return [f"_file = urlretrieve({literal(source.name)})[0]"]
    bucket = call("s3fs.S3FileSystem", anon=literal(source.anonymous), skip_instance_cache="True")
    return ['_file = mkdtemp() + "/copy"', f"{bucket}.get_file({literal(source.name)}, _file)"]


def _company_lines(address: str) -> list[str]:
    """httpx2 reads the proxy's variables, and is given the bundles. Neither need be set later."""
    lines = ["_tls = ssl.create_default_context()"]
    for variable, path in extra_bundles():
        kind = "capath" if Path(path).is_dir() else "cafile"
        lines.append(f"if {literal(variable)} in os.environ:")
        lines.append(f"    _tls.load_verify_locations({kind}=os.environ[{literal(variable)}])")
    options = {"verify": "_tls", "follow_redirects": "True", "timeout": str(_SILENCE_SECONDS)}
    if avoids_proxy(address):
        options["trust_env"] = "False"
    return [
        *lines,
        f"_reply = {call('httpx2.get', literal(address), **options)}",
        '_file = mkdtemp() + "/copy"',
        "Path(_file).write_bytes(_reply.raise_for_status().content)",
        "del _reply, _tls",
    ]


def _from_site(address: str, copy: Path, permit: Permit) -> None:
    from requests import Response
    from requests.exceptions import ChunkedEncodingError

    from ...base.http_session import BlockedError, Session

    def ask(reply: Response, **options: object) -> None:
        if target := session.get_redirect_target(reply):
            reply.close()  # Or its body would be read, however long it is.
            permit(urljoin(reply.url, target))

    room = _room(copy)
    try:
        with (
            Session() as session,
            session.get(
                address,
                headers={"Accept-Encoding": "identity"},  # As pandas asks for it.
                hooks={"response": ask},
                stream=True,
                timeout=_SILENCE_SECONDS,
            ) as reply,
            copy.open("wb") as file,
        ):
            if not reply.ok:
                raise UsageError(
                    f"{address} answered {reply.status_code} ({reply.reason}). Check the address. "
                    "If it needs a login, download the file yourself."
                )
            _check_fits(address, int(reply.headers.get("content-length", 0)), room)
            for block in reply.iter_content(_BLOCK_BYTES):
                file.write(block)
                _check_fits(address, file.tell(), room)
    except BlockedError as error:
        raise UsageError(f"{address} can't be fetched: {error}") from None
    except ChunkedEncodingError:
        raise UsageError(f"The download of {address} was cut short. Try again.") from None


def _from_bucket(address: str, copy: Path) -> bool:
    """Whether it took anonymous access, as a public bucket does where there are no credentials."""
    with needing("s3", address):
        import s3fs
        from botocore.exceptions import NoCredentialsError

    def get(*, anonymous: bool) -> bool:
        bucket = s3fs.S3FileSystem(anon=anonymous, skip_instance_cache=True)
        is_folder = bucket.info(address)["type"] == "directory"
        _check_fits(address, bucket.du(address) if is_folder else bucket.size(address), _room(copy))
        bucket.get(address, str(copy), recursive=is_folder)
        return anonymous

    try:
        return get(anonymous=False)
    except NoCredentialsError:
        return get(anonymous=True)


def _room(copy: Path) -> int:
    return min(shutil.disk_usage(copy.parent).free, free_bytes()) // 2


def _check_fits(address: str, count: int, room: int) -> None:
    if count > room:
        raise UsageError(
            f"{address} has more than {size(room)}, which is too big for the free memory or disk. "
            "Download it yourself, and load the file."
        )
