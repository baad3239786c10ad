"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from pavestream_service import __version__
from pavestream_service.api import (
    access,
    buckets,
    compare,
    dashboard,
    health,
    histogram,
    ingest,
    metrics,
    pavings,
    problems,
    queries,
    rodeo,
    shape,
    streams,
    websocket,
)
from pavestream_service.api.connections import ConnectionLimit
from pavestream_service.api.guard import Guard
from pavestream_service.api.polling import Answers
from pavestream_service.settings import Settings
from pavestream_service.streams.registry import Registry


def create_app(registry: Registry, settings: Settings) -> FastAPI:
    """The application for replayed streams. It closes `registry` when it stops."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        registry.start()
        with closing(health.Readiness(registry)) as readiness:
            yield {"registry": registry, "readiness": readiness, "answers": Answers()}
        await registry.close()

    app = FastAPIOffline(  # /docs is where keys are typed, so it loads no script from elsewhere
        title="pavestream",
        summary="Streaming multivariate density estimation in bounded memory.",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/static",
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    # A request passes these from the last to the first.
    app.add_middleware(ConnectionLimit, settings.max_connections)
    app.add_middleware(access.Access, app.router.routes, settings.read_keys, settings.write_keys)
    app.add_middleware(Guard, (settings.host, *settings.allowed_hosts), settings.has_keys)
    app.add_middleware(metrics.Observer, settings.access_log)
    if settings.has_keys:
        access.describe(app)
    problems.install(app)
    # One flat list, the busiest first: include_router would match every request twice.
    routers = (
        queries.router,
        ingest.router,
        websocket.router,
        rodeo.router,
        shape.router,
        histogram.router,
        pavings.router,
        compare.router,
        buckets.router,
        streams.router,
        health.router,
        metrics.router,
        dashboard.router,
    )
    app.router.routes[:0] = [route for router in routers for route in router.routes]
    return app
