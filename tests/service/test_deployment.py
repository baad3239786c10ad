"""The Compose file, and the proxy's configuration in a real nginx."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import yaml
from websockets.sync.client import connect

from tests.service.programs import program
from tests.service.support import NPY, Server, cli, normal, npy, ok, refused

ROOT = Path(__file__).parents[2]
KEY = "writer-0123456789"
BEARER = {"Authorization": f"Bearer {KEY}"}


def test_compose_runs_one_service_and_the_profile_keeps_redis_to_itself(tmp_path):
    (tmp_path / "env").touch()
    command = [program("docker-compose"), "--env-file", tmp_path / "env", "--profile", "replicas", "config"]
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("PAVESTREAM", "COMPOSE"))}
    result = subprocess.run(command, cwd=ROOT, env=clean, capture_output=True)
    assert result.returncode == 0, result.stderr
    whole = yaml.safe_load(result.stdout)
    services = whole["services"]
    assert services.keys() == {"pavestream", "redis", "replica-1", "replica-2", "proxy"}
    assert [name for name in services if "profiles" not in services[name]] == ["pavestream"]
    published = [(name, "127.0.0.1" in str(port)) for name in services for port in services[name].get("ports", ())]
    assert sorted(published) == [("pavestream", True), ("proxy", True)]
    assert services["redis"]["network_mode"] == "none"
    mounts = {name for name in services if "socket" in str(services[name]["volumes"])}
    assert mounts == {"redis", "replica-1", "replica-2"}
    assert not services["replica-1"]["environment"]["PAVESTREAM_WRITE_KEYS"]  # no key is shipped


@pytest.fixture(scope="module")
def replica(tmp_path_factory):
    """A server with a key, on a Redis that is started as Compose starts it."""
    folder = tmp_path_factory.mktemp("r")
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    arguments = [each.replace("/tmp", str(folder)) for each in services["redis"]["command"][1:]]
    url = services["replica-1"]["environment"]["PAVESTREAM_REDIS_URL"].replace("/run/redis", str(folder))
    with subprocess.Popen([program("redis-server"), *arguments], cwd=folder, stdout=subprocess.DEVNULL) as redis:
        try:
            while redis.poll() is None and not (folder / "redis.sock").exists():
                time.sleep(0.02)
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("PAVESTREAM_ALLOWED_HOSTS", "a.example b.example")
                server = Server(folder / "data", "--redis-url", url, "--write-key", KEY).start()
            yield server
            server.stop()
        finally:
            redis.terminate()


@contextmanager
def proxy_to(server, folder, without=()):
    """The address of nginx, with the server as one replica and the other one down. Some lines may be left out."""
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        config = (ROOT / "docker/nginx.conf").read_text().replace("listen 8080", f"listen {address}")
        config = "\n".join(line for line in config.splitlines() if not any(each in line for each in without))
        config = config.replace("replica-1:8000", f"127.0.0.1:{down.getsockname()[1]}")
        (folder / "nginx.conf").write_text(config.replace("replica-2:8000", f"127.0.0.1:{server.port}"))
        with subprocess.Popen([program("nginx"), "-p", folder, "-e", "stderr", "-c", "nginx.conf"]) as nginx:
            try:
                while nginx.poll() is None and not (folder / "nginx.pid").exists():
                    time.sleep(0.02)
                yield address
            finally:
                nginx.terminate()


def test_the_proxy_passes_bodies_names_origins_and_websockets(replica, tmp_path, name):
    name += "%20%25%3F%C3%BC"
    with proxy_to(replica, tmp_path) as proxy, httpx.Client(trust_env=False, timeout=120, headers=BEARER) as http:
        url, origin = f"http://{proxy}/v1/streams/{name}", f"http://{proxy}"
        added = http.post(f"{url}/points", content=npy(normal(200_000)), headers=NPY | {"Origin": origin})
        assert ok(added)["count"] == 200_000
        refused(http.get(url, headers={"Origin": "https://other.example"}), 403)
        with connect(f"ws{url[4:]}/ws", proxy=None, origin=origin, additional_headers=BEARER) as connection:
            connection.send("[[1, 2]]")
            assert json.loads(connection.recv())["count"] == 200_001
        assert ok(http.get(url, headers={"Host": "B.example"}))["name"].endswith(" %?ü")
        refused(http.get(url, headers={"Host": "c.example"}), 403)


@pytest.mark.parametrize(
    ("without", "headers"),
    [
        ((), {}),
        (("X-Forwarded", "proxy_http_version", "proxy_set_header Connection"), {}),
        (("X-Forwarded",), {"Host": "192.0.2.1"}),
    ],
    ids=["a header", "HTTP 1.0", "the proxy's address"],
)
def test_a_server_without_keys_refuses_a_proxy(server, tmp_path, without, headers):
    with proxy_to(server, tmp_path, without) as proxy:
        assert "API key" in refused(httpx.get(f"http://{proxy}/v1/streams", headers=headers, trust_env=False), 403)


def test_a_name_for_a_proxy_needs_a_key(tmp_path):
    result = cli("serve", "--port", "0", "--data-dir", tmp_path, "--allowed-host", "density.example")
    assert result.returncode == 1
    assert "API key" in result.stderr
