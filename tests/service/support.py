"""A real server process, and the calls that several test modules make to it."""

import io
import re
import signal
import subprocess
import sys
import threading

import httpx
import numpy as np
from websockets.sync.client import connect

COMMAND = [sys.executable, "-m", "pavestream_service"]
NPY = {"Content-Type": "application/x-npy"}
CSV = {"Content-Type": "text/csv"}
JSON = {"Content-Type": "application/json"}
SUMMARY = {"Content-Type": "application/octet-stream"}


class Server:
    """`pavestream serve` on a free loopback port. `http` has the streams' URL as its base."""

    def __init__(self, folder, *options):
        self.folder, self.options, self.port = folder, options, 0

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    def start(self):
        """Returns once it listens: after a restart, on the same port."""
        arguments = ["serve", "--port", str(self.port), "--data-dir", str(self.folder), *self.options]
        self.process = subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True)
        self.log = []
        for line in self.process.stderr:
            self.log.append(line)
            if found := re.search(r"Listening on (http://127.0.0.1:(\d+))", line):
                self.url, self.port = found[1], int(found[2])
                break
        else:
            raise AssertionError("The server did not start:\n" + "".join(self.log))
        self._reader = threading.Thread(target=self.log.extend, args=[self.process.stderr])
        self._reader.start()
        self.http = self.client()
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        code = self.process.wait(60)
        self._reader.join()
        self.process.stderr.close()
        self.http.close()
        return code

    def crash_and_restart(self):
        self.stop(signal.SIGKILL)
        self.start()

    def client(self):
        return httpx.Client(base_url=f"{self.url}/v1/streams", timeout=120, trust_env=False)

    def socket(self, name, query="", **options):
        return connect(f"ws://127.0.0.1:{self.port}/v1/streams/{name}/ws{query}", proxy=None, **options)

    def add(self, name, points, **details):
        """Ingest an array, and return the acknowledgement."""
        headers = NPY | details.pop("headers", {})
        return ok(self.http.post(f"{name}/points", content=npy(points), headers=headers, **details))

    def ask(self, name, query, points):
        return ok(self.http.post(f"{name}/{query}", content=npy(points), headers=NPY))

    def describe(self, name):
        return ok(self.http.get(name))

    def ingest(self, *arguments):
        return cli("ingest", "--url", self.url, *arguments)


def cli(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", timeout=300)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, np.asarray(array))
    return buffer.getvalue()


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def refused(response, status):
    """The detail of a problem with this status."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


def normal(rows, dim=2, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, dim))


def assert_moments(description, points, weights=None):
    """The stream holds exactly these points, going by NumPy's count, mean and covariance."""
    assert description["count"] == len(points)
    mean = np.average(points, axis=0, weights=weights)
    covariance = np.atleast_2d(np.cov(points, rowvar=False, aweights=weights, bias=True))
    np.testing.assert_allclose(description["mean"], mean, rtol=1e-9, atol=1e-11)
    np.testing.assert_allclose(description["covariance"], covariance, rtol=1e-8, atol=1e-11)
