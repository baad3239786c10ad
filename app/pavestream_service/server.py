"""Starting and stopping the server."""

import gc
import ipaddress
import logging
import socket
import sys
from contextlib import closing

import uvicorn

import pavestream
from pavestream_service.api.app import create_app
from pavestream_service.errors import ServiceError
from pavestream_service.formats import csv_text
from pavestream_service.log.sqlite import SqliteLog
from pavestream_service.settings import MAX_BODY_BYTES, Settings
from pavestream_service.streams.registry import Registry

logger = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    """Run until SIGINT or SIGTERM. The port and the data folder are claimed before the slow steps."""
    with _bind(settings.host, settings.port) as listener, closing(SqliteLog(settings.data_dir)) as log:
        logger.info("Loading kernels. The first start compiles them, which can take a minute or two.")
        pavestream.warm_up()
        csv_text.warm_up()
        logger.info("Replaying the log in %s", settings.data_dir.resolve())
        registry = Registry(log, settings.max_streams)
        config = uvicorn.Config(
            create_app(registry, (settings.host, *settings.allowed_hosts)),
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
        gc.freeze()  # spares the collector the compiler's objects, of which there are very many
        sys.setswitchinterval(0.001)  # the longest that the event loop waits for a worker's Python code
        listener.listen(config.backlog)
        _announce(listener, len(registry.all()))
        uvicorn.Server(config).run([listener])


def _bind(host: str, port: int) -> socket.socket:
    """A socket that holds the address, and refuses connections until it listens."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise ServiceError(f"Cannot listen on {host} port {port}: {error}. See --host and --port.") from error
    return listener


def _announce(listener: socket.socket, streams: int) -> None:
    address, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(address).is_loopback:
        logger.warning("There is no authentication: whoever reaches this port can read and change every stream.")
    url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    logger.info("Listening on %s (streams: %d; API reference: %s/docs)", url, streams, url)
