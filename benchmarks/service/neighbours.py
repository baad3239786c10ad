"""How long a small batch waits for its acknowledgement while another client asks something heavy."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.densities import clusters
from benchmarks.report import heading, row
from benchmarks.service.harness import NPY, Connection, request, serving
from pavestream import DensityStream
from pavestream_service.formats import npy

_BUCKETS, _POINTS = 20, 10**6


def show(folder, dims, _seconds):
    heading("while this is asked", "d", "its seconds", "100 rows are acknowledged in, ms: median", "p99", "most")
    with serving(folder / "data") as server, ThreadPoolExecutor(1) as pool:
        server.settle()
        for dim in dims:
            points = clusters(dim, 8, dim).sample(_POINTS, np.random.default_rng())
            _upload(server.port, f"d{dim}", points)
            batch = request(f"/v1/streams/fed{dim}/points", npy.encode(points[:100]), NPY)
            for name, question in _questions(f"d{dim}", points).items():
                with Connection(server.port) as feeder, Connection(server.port) as asker:
                    feeder.ask(batch)
                    began, times = time.perf_counter(), []
                    answer = pool.submit(asker.ask, question) if question else pool.submit(time.sleep, 1)
                    while not answer.done():
                        sent = time.perf_counter()
                        feeder.ask(batch)
                        times.append(1e3 * (time.perf_counter() - sent))
                        time.sleep(0.002)
                    answer.result()
                row(name, dim, time.perf_counter() - began, *np.percentile(times, [50, 99, 100]))


def _upload(port, name, points):
    stream = DensityStream(bucket=1)
    for second, some in enumerate(np.array_split(points, _BUCKETS)):
        stream.update(some, times=second)
    with Connection(port) as connection:
        connection.ask(request(f"/v1/streams/{name}/merge", stream.to_bytes(), "application/octet-stream"))


def _questions(name, points):
    path, leaves = f"/v1/streams/{name}", {"stream": name, "method": "seb", "k": 1, "m": 90_000}
    return {
        "nothing": None,
        "a first density": request(f"{path}/density", npy.encode(points[:1]), NPY),
        "200,000 densities, as JSON": request(f"{path}/density", npy.encode(points[:200_000]), NPY),
        "a drift series of 20 buckets": request(f"{path}/drift?step=1"),
        "a histogram": request(f"{path}/histogram?method=mde&cells=false"),
        "a histogram as GeoJSON": request(
            "/v1/pavings/geojson", json.dumps({"expression": leaves, "columns": [0, 1]}).encode()
        ),
        "a snapshot": request(f"{path}/snapshot"),
    }
