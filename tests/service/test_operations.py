"""Metrics, readiness, logs and the limit on connections."""

import asyncio
import json
import logging
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace
from unittest.mock import AsyncMock
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import InvalidStatus

from pavestream import DensityStream
from pavestream_service import logs
from pavestream_service.api import connections
from pavestream_service.api.health import Readiness
from pavestream_service.errors import StalledError
from pavestream_service.streams.workers import Workers
from tests.service.programs import program
from tests.service.support import Server, normal, ok, refused

AWKWARD = 'a "quoted" \\n, {ü}="1"} 7'


def scrape(server):
    """Each sample's value, by its name and the values of its labels in the order of their names."""
    families = text_string_to_metric_families(server.http.get(f"{server.url}/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {(each.name, *(value for _, value in sorted(each.labels.items()))): each.value for each in samples}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_metrics_count_what_happened_under_few_labels(server, name):
    before = scrape(server)
    for _ in range(3):
        server.add(name, normal(10))
    for number in range(5):
        server.http.get(f"missing-{number}")
        server.http.get(f"{server.url}/missing-{number}")
    server.http.request("PURGE", name)
    with server.socket(name) as connection:
        for _ in range(2):
            connection.send("[[1, 2]]")
            connection.recv()
        after = scrape(server)
    expected = {
        ("pavestream_requests_total", "POST", "/v1/streams/{name}/points", "200"): 3,
        ("pavestream_request_duration_seconds_count", "/v1/streams/{name}/points"): 3,
        ("pavestream_requests_total", "GET", "/v1/streams/{name}", "404"): 5,
        ("pavestream_requests_total", "GET", "other", "404"): 5,
        ("pavestream_requests_total", "GET", "/v1/streams/{name}/ws", "101"): 1,
        ("pavestream_websocket_frames_total",): 2,
        ("pavestream_streams",): 1,
        ("pavestream_stream_points", name): 32,
    }
    assert {key: after[key] - before.get(key, 0) for key in expected} == expected
    assert after["pavestream_stream_memory_bytes", name] == server.describe(name)["nbytes"]
    assert not [key for key in after if "missing-" in str(key) or "PURGE" in key]
    server.http.delete(name)
    assert ("pavestream_stream_points", name) not in scrape(server)


def test_promtool_accepts_the_metrics_whatever_a_stream_is_called(server):
    server.add(quote(AWKWARD, safe=""), [[1.0]])
    assert scrape(server)["pavestream_stream_points", AWKWARD] == 1
    response = server.http.get(f"{server.url}/metrics")
    assert response.headers["content-type"].startswith("text/plain; version=0.0.4")
    result = subprocess.run([program("promtool"), "check", "metrics"], input=response.content, capture_output=True)
    assert result.returncode == 0, result.stderr


def test_ready_means_that_restored_streams_are_fitted(tmp_path):
    with Server(tmp_path, "--log-format", "json", "--access-log") as server:
        server.add("restored", normal(5000))
        ok(server.http.put("empty"))
        server.crash_and_restart()
        eventually(lambda: server.http.get(f"{server.url}/readyz").status_code == 200)
        assert scrape(server)["pavestream_ready",] == 1
        held = server.describe("restored")["nbytes"]
        for query in ("density", "anomaly", "rodeo"):
            server.ask("restored", query, [[0, 0]])
        assert server.describe("restored")["nbytes"] == held  # no query had a model left to build
        server.http.get("two%0Alines?secret=1")
        assert server.stop() == 0
    entries = [json.loads(line) for line in server.log]
    assert {entry["level"] for entry in entries} == {"INFO"}
    assert {"path": "/v1/streams/two\nlines", "status": 404, "method": "GET"}.items() <= entries[-1].items()
    assert "secret" not in "".join(server.log)


def test_not_ready_until_the_last_fit_and_a_failed_one_holds_nothing_up(caplog):
    summary = DensityStream()
    summary.update(normal(50))

    async def run():
        release = asyncio.Event()

        async def slow(_):
            await release.wait()
            raise ZeroDivisionError

        stream = SimpleNamespace(name="slow", summary=summary, estimate=slow)
        with closing(Workers()) as workers:
            readiness = Readiness(SimpleNamespace(all=lambda: [stream], workers=workers, check=AsyncMock()))
            await asyncio.sleep(0.01)
            waiting = await readiness.obstacle()
            release.set()
            await asyncio.sleep(0.01)
            return waiting, await readiness.obstacle()

    waiting, then = asyncio.run(run())
    assert "1 to go" in waiting
    assert then is None
    assert "ZeroDivisionError" in json.loads(logs.FORMATS["json"].format(caplog.records[0]))["exception"]


def test_a_slow_start_keeps_saying_so(monkeypatch, caplog):
    monkeypatch.setattr(logs, "PROGRESS_SECONDS", 0.01)
    threads = set(threading.enumerate())
    with caplog.at_level(logging.INFO), logs.progress("compiling"):
        eventually(lambda: len(caplog.messages) >= 2)
    assert caplog.messages[1].startswith("Still compiling")
    assert set(threading.enumerate()) <= threads


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A server with low limits, of which one comes from the environment."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAVESTREAM_MAX_STREAMS", "1")
        server = Server(tmp_path_factory.mktemp("small"), "--max-connections", "2").start()
    yield server
    server.stop()


def test_options_come_from_the_environment_too(small):
    ok(small.http.put("a"))
    refused(small.http.put("second"), 409)


def test_connections_past_the_limit_get_429_until_one_ends(small):
    server = small
    head = (
        b"POST /v1/streams/a/points HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/csv\r\nContent-Length: 9\r\n\r\n"
    )
    with server.socket("a"), server.socket("a"), ExitStack() as uploads:
        with pytest.raises(InvalidStatus, match="429"), server.socket("a"):
            pass
        assert server.add("a", [[1]])["count"] == 1
        for _ in range(2):
            uploads.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(head)
        eventually(lambda: scrape(server)["pavestream_requests_in_hand",] == 3)
        assert "--max-connections" in refused(server.http.get("a"), 429)
        ok(server.http.get(f"{server.url}/readyz"))
        assert scrape(server)["pavestream_websockets",] == 2
    eventually(lambda: server.http.get("a").status_code == 200 and not scrape(server)["pavestream_websockets",])
    with server.socket("a") as again:
        again.send("[[2]]")
        assert json.loads(again.recv())["count"] == 2


def test_a_stalled_body_gives_up_its_place(monkeypatch):
    monkeypatch.setattr(connections, "MAX_STALL_SECONDS", 0.01)
    limit = connections.ConnectionLimit(lambda scope, receive, send: receive(), 1)

    async def run():
        with pytest.raises(StalledError):
            await limit({"type": "http", "path": "/"}, asyncio.Event().wait, None)
        with pytest.raises(TimeoutError):  # the place is free, and a cancellation from outside is left as it is
            await asyncio.wait_for(limit({"type": "http", "path": "/"}, asyncio.Event().wait, None), 0.001)

    asyncio.run(run())
