"""Starting and stopping the server."""

import ctypes
import gc
import ipaddress
import logging
import os
import platform
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import uvicorn

import pavestream
from pavestream.warm import fill_cache
from pavestream_service import keys, logs
from pavestream_service.api.app import create_app
from pavestream_service.api.transport import HttpProtocol
from pavestream_service.errors import ServiceError
from pavestream_service.formats import media
from pavestream_service.log.interface import Log
from pavestream_service.log.sqlite import SqliteLog
from pavestream_service.settings import MAX_BODY_BYTES, MIB, Settings
from pavestream_service.streams.memory import machine_memory
from pavestream_service.streams.registry import Registry

logger = logging.getLogger(__name__)

_NEEDS_KEY = (
    "needs an API key, or whoever reaches the port could read and change every stream. "
    "Set PAVESTREAM_WRITE_KEYS, or give --key-file PATH to have a key made."
)
_M_ARENA_MAX = -8
_HEAD_START = 0.3  # seconds in which those who wait for the start have the interpreter to themselves


def serve(settings: Settings, listening: Callable[[str], object] = str) -> None:
    """Run until SIGINT or SIGTERM. The port and the data folder are claimed before the slow steps.

    `listening` is called with the server's URL once connections are taken, and must not wait for an answer.
    """
    settings = _with_checked_keys(settings)
    _share_one_heap()
    with _bind(settings) as listener, closing(_open_log(settings)) as log:
        if cached := pavestream.is_compiled():
            _load_commonest_kernels()
        else:
            logger.info("Compiling the kernels, which takes a few minutes. Later starts take a second or two.")
            with logs.progress("compiling the kernels"):
                fill_cache()
                _warm_up()
        logger.info("Replaying the log in %s", log)
        with logs.progress("replaying the log"):
            registry = Registry(log, settings.max_streams, _max_memory(settings))
        config = uvicorn.Config(
            create_app(registry, settings),
            http=HttpProtocol,
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
            ws_max_size=MAX_BODY_BYTES,
            ws_per_message_deflate=False,  # it costs far more than it saves on numbers
            ws_ping_timeout=None,  # under back-pressure a healthy peer's pong waits behind its data
        )
        config.load()
        sys.setswitchinterval(0.001)  # the longest that the event loop waits for a worker's Python code
        _allow_files(2 * settings.max_connections + 1024)
        listener.listen(config.backlog)
        listening(_announce(listener, len(registry.all())))
        with ThreadPoolExecutor(1, "warm-up") as background:
            if cached:
                background.submit(_warm_up, _HEAD_START)
            uvicorn.Server(config).run([listener])


def _load_commonest_kernels() -> None:
    stream = pavestream.DensityStream()
    stream.update([[0, 1], [1, 0], [2, 2]])
    stream.logpdf([[0, 0]])


def _warm_up(delay: float = 0) -> None:
    """Load what a first request of each kind would otherwise have to."""
    time.sleep(delay)
    pavestream.warm_up()
    media.warm_up()
    gc.freeze()  # spares the collector the compiler's objects, of which there are very many


def _open_log(settings: Settings) -> Log:
    if settings.redis_url is None:
        return SqliteLog(settings.data_dir)
    from pavestream_service.log.redis import RedisLog  # which would add a tenth to every start

    return RedisLog(settings.redis_url)


def _max_memory(settings: Settings) -> int:
    """The other half is for fits, snapshots and requests."""
    return settings.max_memory * MIB if settings.max_memory else machine_memory() // 2


def _with_checked_keys(settings: Settings) -> Settings:
    """The settings, with the key file's among the write keys."""
    read = tuple(keys.checked(key, "--read-key") for key in settings.read_keys)
    write = tuple(keys.checked(key, "--write-key") for key in settings.write_keys)
    if settings.key_file:
        write += tuple(keys.from_file(settings.key_file))
        logger.info("Requests need an API key. A write key is in %s", settings.key_file.resolve())
    if set(read) & set(write):
        raise ServiceError("A key is given both as a read key and as a write key.")
    if settings.allowed_hosts and not (read or write):
        raise ServiceError(f"--allowed-host lets in those who come through a proxy, so it {_NEEDS_KEY}")
    return replace(settings, write_keys=write)


def _share_one_heap() -> None:
    """glibc gives each thread a heap, and each would keep the scratch memory of the largest job that it ever ran."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _allow_files(wanted: int) -> None:
    """The usual soft limit of 1,024 open files would drop connections before our own limit could answer 429."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard))


def _bind(settings: Settings) -> socket.socket:
    """A socket that holds the address, and refuses connections until it listens."""
    host, port = settings.host, settings.port
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise ServiceError(f"Cannot listen on {host} port {port}: {error}. See --host and --port.") from error
    if not (settings.has_keys or ipaddress.ip_address(listener.getsockname()[0]).is_loopback):
        listener.close()
        raise ServiceError(f"Listening on {host!r} {_NEEDS_KEY}")
    return listener


def _announce(listener: socket.socket, streams: int) -> str:
    address, port = listener.getsockname()[:2]
    url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    fields = {"url": url, "streams": streams}
    logger.info("Listening on %s (streams: %d; API reference: %s/docs)", url, streams, url, extra=fields)
    return url
