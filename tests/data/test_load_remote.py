"""Addresses, against sites and a stand-in for S3 on loopback."""

import gzip
import json

import pandas as pd
import pytest

from jupyter_agent.base.errors import UsageError

from support.loading import load
from support.replies import Raw, call, calls
from support.web import Site

CSV, COLUMNS = b"Sales\nid;n\n007;1,5\n008;2\n", {"id": ["007", "008"], "n": [1.5, 2]}
FILES = {
    "a.csv": CSV,
    "a.csv.gz": gzip.compress(CSV),
    "a.json": json.dumps(COLUMNS).encode(),
    "a.parquet": pd.DataFrame(COLUMNS).to_parquet(),
}


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.mark.parametrize("name", FILES)
def test_the_cell_reads_from_the_address(site, name):
    loaded = load(address := site.serve(Raw(200, FILES[name]), f"/{name}") + "?v=1")
    assert loaded.columns == COLUMNS
    assert address in loaded.code


def test_what_cannot_be_fetched_says_why(site):
    with pytest.raises(UsageError, match="answered 404"):
        load(f"{site.url}/none.csv")
    with pytest.raises(UsageError, match="is a web page"):
        load(site.serve("<html><p>Sign in"))
    with pytest.raises(UsageError, match="no https:// or s3://"):
        load("ftp://127.0.0.1/a.csv")


@pytest.mark.parametrize("name", FILES)
def test_a_bucket(site, monkeypatch, tmp_path, name):
    settings = {
        "ENDPOINT_URL": site.url,
        "ACCESS_KEY_ID": "made-up",
        "SECRET_ACCESS_KEY": "made-up-too",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": str(tmp_path / "none"),
        "SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
    }
    for key, value in settings.items():
        monkeypatch.setenv(f"AWS_{key}", value)
    pytest.importorskip("s3fs").S3FileSystem.clear_instance_cache()

    def serve(handler):
        first, last = handler.headers.get("range", "bytes=0-").removeprefix("bytes=").split("-")
        body = FILES[name][int(first) : int(last) + 1 if last else None]
        assert "Credential=made-up/" in handler.headers["authorization"]
        handler.send_response(200)
        handler.send_header("content-length", str(len(body)))
        handler.end_headers()
        handler.wfile.write(body * (handler.command == "GET"))

    site.serve(serve, f"/shop/{name}")
    assert load(f"s3://shop/{name}").columns == COLUMNS


@pytest.mark.kernel
def test_the_model_needs_approval_for_each_site_before_anything_is_fetched(kernel, model, site):
    with Site() as other:
        there = other.serve(Raw(200, CSV))
        address = site.serve(Raw(302, b"", {"location": there}), "/a.csv")
        for places, connections in [([], 0), ([site], 1), ([site, other], 3)]:
            rules = ", ".join(f"allow network:{one.place}" for one in places)
            kernel.run(f"%config JupyterAgent.rules = {rules!r}")
            model.script(calls(call("load_data", path=address, into="sales")), "Done.")
            site.connections = 0
            kernel.ask("Load it.")
            assert site.connections == min(connections, 2)
            assert bool(other.connections) == (other in places)
    assert kernel.value("list(sales.id)") == "['007', '008']"
