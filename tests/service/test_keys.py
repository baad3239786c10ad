"""API keys, on a real server."""

import json
import re
import stat
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from pavestream_service import keys
from tests.service.support import Server, cli, normal, ok, refused

READ, WRITE, UNKNOWN = "reader-0123456789", "writer/0123456789+==", "unknown-0123456789"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """A server with keys that logs every request. Whatever the tests send, its log must hold no key."""
    folder = tmp_path_factory.mktemp("locked")
    options = ["--read-key", READ, "--write-key", WRITE, "--key-file", folder / "key", "--access-log"]
    with Server(folder / "data", *options) as server:
        server.made_key = (folder / "key").read_text().strip()
        server.add("kept", normal(300), headers=bearer(WRITE))
        yield server
        assert server.stop() == 0
    log = "".join(server.log)
    assert "'/v1/streams/kept/points' 200" in log
    assert not [key for key in (READ, WRITE, quote(WRITE, safe=""), UNKNOWN, server.made_key) if key in log]
    assert not [line for line in server.log if " INFO " not in line]


def operations(server):
    """The method and URL of every described route but the probes."""
    paths = ok(httpx.get(f"{server.url}/openapi.json", trust_env=False))["paths"]
    return [
        (method.upper(), server.url + re.sub(r"{\w+(:\w+)?}", "kept", path))
        for path in paths.keys() - {"/healthz", "/readyz"}
        for method in paths[path]
    ]


@pytest.mark.parametrize("headers", [{}, bearer(UNKNOWN), bearer(WRITE[:-1]), {"Authorization": f"Basic {WRITE}"}])
def test_every_route_needs_a_key_even_one_that_is_not_there(locked, headers):
    for method, url in [*operations(locked), ("GET", f"{locked.url}/later"), ("POST", f"{locked.url}/")]:
        response = locked.http.request(method, url, headers=headers, params={"key": WRITE})
        assert "0123456789" not in refused(response, 401)
        assert response.headers["www-authenticate"] == "Bearer"


def test_a_read_key_asks_every_query_and_nothing_else(locked):
    every = operations(locked)
    for method, url in every:
        query = method in ("GET", "POST") and ("GET", url) in every and not url.endswith("/snapshot")
        status = locked.http.request(method, url, headers=bearer(READ)).status_code
        assert status not in (401, 403, 500) if query else status == 403, (method, url)
    assert ok(locked.http.post("kept/density", json=[[0, 0]], headers=bearer(READ)))["count"] == 300


def test_a_read_key_shares_no_answer_with_a_write_key(locked):
    ok(locked.http.get("kept/histogram?k=0.5", headers=bearer(WRITE)))
    refused(locked.http.get("kept/histogram?k=0.5", headers=bearer(READ)), 403)


@pytest.mark.parametrize("options", [{"k": 0.5}, {"m": 300}, {"method": "carving", "m": 9999}, {"k": 9, "carve": 9999}])
def test_only_a_write_key_gets_histograms_that_close_in_on_points(locked, options):
    term = {"expression": {"stream": "kept", **options}}
    for url, body in [("kept/histogram", options), (f"{locked.url}/v1/pavings/rows", term)]:
        assert "single points" in refused(locked.http.post(url, json=body, headers=bearer(READ)), 403)
        ok(locked.http.post(url, json=body, headers=bearer(WRITE)))
    assert max(ok(locked.http.get("kept/histogram?k=5", headers=bearer(READ)))["cells"]["weight"]) == 5


def test_only_a_write_key_chooses_a_kernels_width(locked):
    body = {"expression": {"stream": "kept", "method": "kde", "columns": [0], "bandwidth": 0.1}}
    refused(locked.http.post(f"{locked.url}/v1/pavings/rows", json=body, headers=bearer(READ)), 403)
    ok(locked.http.post(f"{locked.url}/v1/pavings/rows", json=body, headers=bearer(WRITE)))
    for key, status in ((WRITE, 200), (READ, 403)):
        assert locked.http.get("kept/paved_kde?columns=0&bandwidth=0.1", headers=bearer(key)).status_code == status


def test_only_a_write_key_gets_raw_points(locked):
    for method, path in [("GET", "kept/snapshot"), ("HEAD", "kept/snapshot"), ("GET", "kept/%73napshot%0A")]:
        assert locked.http.request(method, path, headers=bearer(READ)).status_code in (403, 404)
    refused(locked.http.get("kept/snapshot/", headers=bearer(READ), follow_redirects=True), 403)
    for key in (WRITE, locked.made_key):
        assert locked.http.get("kept/snapshot", headers=bearer(key)).status_code == 200
    locked.add("snapshot", [[1, 2]], headers=bearer(WRITE))
    assert ok(locked.http.get("snapshot", headers=bearer(READ)))["count"] == 1


def test_probes_and_pages_load_without_a_key_and_without_the_internet(locked):
    for path in ("/", "/healthz", "/readyz"):
        assert locked.http.get(locked.url + path, follow_redirects=True).status_code == 200
    page = locked.http.get(f"{locked.url}/docs").text
    assert "://" not in page
    links = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert {locked.http.get(locked.url + link).status_code for link in links} == {200}
    refused(locked.http.get(f"{locked.url}/static/no-such.js"), 404)
    refused(locked.http.get(f"{locked.url}/static/%2e%2e/v1/streams"), 404)
    described = ok(locked.http.get(f"{locked.url}/openapi.json"))
    assert described["paths"]["/v1/streams"]["get"]["security"] == [{"key": []}]


def by_header(key):
    return {"additional_headers": bearer(key)}


def by_subprotocol(key):
    return {"subprotocols": ["pavestream", f"key.{quote(key, safe='')}"]}


@pytest.mark.parametrize("carry", [by_header, by_subprotocol])
def test_a_websocket_needs_a_write_key(locked, name, carry):
    for options, status in [({}, 401), (carry(UNKNOWN), 401), (carry(READ), 403)]:
        with pytest.raises(InvalidStatus, match=str(status)), locked.socket(name, **options):
            pass
    with locked.socket(name, **carry(WRITE)) as socket:
        socket.send("[[1, 2]]")
        assert json.loads(socket.recv())["count"] == 1
        assert socket.subprotocol == ("pavestream" if carry is by_subprotocol else None)


def test_ingest_sends_a_key(locked, name, tmp_path, monkeypatch):
    (path := tmp_path / "rows.csv").write_text("x,y\n1,2\n3,4\n")
    assert "PAVESTREAM_KEY" in locked.ingest(name, path).stderr
    malformed = locked.ingest(name, path, "--key", f"{WRITE}\né")
    assert malformed.returncode == 1
    assert WRITE not in malformed.stderr
    monkeypatch.setenv("PAVESTREAM_KEY", WRITE)
    assert "Added 2 points" in locked.ingest(name, path).stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "0.0.0.0"], "needs an API key"),
        (["--write-key", "too-short"], "16 to 256"),
        (["--write-key", READ, "--read-key", READ], "both"),
    ],
)
def test_an_unsafe_start_is_refused(tmp_path, monkeypatch, options, cause):
    monkeypatch.setenv("PAVESTREAM_WRITE_KEYS", " ")
    result = cli("serve", "--port", 0, "--data-dir", tmp_path / "data", "--log-format", "json", *options)
    assert result.returncode == 1
    assert cause in json.loads(result.stderr)["message"]
    assert not re.search(f"too-short|{READ}", result.stderr)
    assert not (tmp_path / "data").exists()


def test_replicas_that_start_together_share_one_private_key(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(keys.from_file, [tmp_path / "key"] * 8))
    assert found == [(tmp_path / "key").read_text().split()] * 8
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600]
    assert keys.from_file(tmp_path / "another") != found[0]
