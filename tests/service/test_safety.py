"""Guards, limits, and the routes about the server itself."""

import asyncio
import gzip

import numpy as np
import pytest

from pavestream_service.api import guard
from pavestream_service.errors import BusyError
from pavestream_service.streams.workers import Pool
from tests.service.support import CSV, JSON, NPY, npy, ok, refused


@pytest.mark.parametrize("kind", ["text/plain", "application/x-www-form-urlencoded", "multipart/form-data", None])
def test_types_that_a_browser_sends_unasked_are_refused(server, name, kind):
    headers = {"Content-Type": kind} if kind else {}
    for route in ("points", "merge"):
        response = server.http.post(f"{name}/{route}", content="[[1, 2]]", headers=headers)
        assert "Content-Type" in refused(response, 415)
    refused(server.http.get(name), 404)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_pages_of_other_sites_can_neither_write_nor_read(server, name, headers):
    refused(server.http.post(f"{name}/points", json=[[1, 2]], headers=headers), 403)
    refused(server.http.get(name, headers=headers), 403)
    refused(server.http.get(name), 404)


@pytest.mark.parametrize("host", ["localhost:8000", "[::1]:8000", "127.0.0.1"])
def test_our_own_pages_are_served(server, name, host):
    assert server.add(name, [[1, 2]], headers={"Host": host, "Origin": f"http://{host}"})["count"] == 1


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        (JSON, lambda: bytes(64 * 2**20 + 1)),
        (JSON, lambda: (bytes(2**20) for _ in range(65))),
        (CSV, lambda: gzip.compress(bytes(65 * 2**20), 1)),
        (NPY, lambda: npy(np.zeros((2**23 + 1, 2), np.int8))),
        (NPY, lambda: npy(np.zeros((10**12, 0)))),
    ],
    ids=["declared", "chunked", "gzip", "narrow numbers", "endless empty rows"],
)
def test_bodies_are_bounded(server, name, headers, body):
    assert "at most" in refused(server.http.post(f"{name}/points", content=body(), headers=headers), 413)
    refused(server.http.get(name), 404)


def test_a_full_queue_refuses_work_until_it_drains():
    pool = Pool("test", 1, most_jobs=2)

    async def outcomes():
        together = await asyncio.gather(*(pool.run(lambda: 1) for _ in range(3)), return_exceptions=True)
        return [*together, await pool.run(lambda: 1)]

    assert list(map(type, asyncio.run(outcomes()))) == [int, int, BusyError, int]
    pool.close()


def test_bodies_in_hand_are_bounded_together(monkeypatch):
    monkeypatch.setattr(guard, "MAX_HELD_BYTES", 5 * 2**20)

    async def hold_body(scope, receive, send):
        await receive()
        await asyncio.sleep(0)

    def post(size):
        async def receive():
            return {"type": "http.request", "body": bytes(size)}

        return guarded({"type": "http", "headers": []}, receive, None)

    async def outcomes():
        together = await asyncio.gather(*map(post, [2**22, 2**22, 100]), return_exceptions=True)
        return [*together, await post(2**22)]

    guarded = guard.Guard(hold_body, [], has_keys=False)
    assert [isinstance(each, BusyError) for each in asyncio.run(outcomes())] == [False, True, False, False]


def test_unknown_routes_and_methods_are_problems(server):
    refused(server.http.get(f"{server.url}/nothing"), 404)
    refused(server.http.get("a/points"), 405)


def test_health_and_docs(server):
    assert ok(server.http.get(f"{server.url}/healthz")) == ok(server.http.get(f"{server.url}/readyz"))
    assert "openapi.json" in server.http.get(f"{server.url}/docs").text
    assert "Compiling the kernels" in server.log[0] or "Replaying the log" in server.log[0]


def test_the_examples_in_the_api_reference_work(server, name):
    paths = ok(server.http.get(f"{server.url}/openapi.json"))["paths"]
    settings = paths["/v1/streams/{name}"]["put"]["requestBody"]["content"]["application/json"]["example"]
    assert ok(server.http.put(name, json=settings))["columns"] == settings["columns"]
    for route, field in (("points", "accepted"), ("density", "density"), ("rodeo", "bandwidths")):
        content = paths[f"/v1/streams/{{name}}/{route}"]["post"]["requestBody"]["content"]
        for example in content["application/json"]["examples"].values():
            assert ok(server.http.post(f"{name}/{route}", json=example["value"]))[field]
        assert ok(server.http.post(f"{name}/{route}", content=content["text/csv"]["example"], headers=CSV))[field]
