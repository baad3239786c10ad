"""Commands and their options. Each imports what it needs when it runs, so that `--help` is instant."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from pavestream.errors import FormatError, InputError, NoDataError
from pavestream_service import __version__, logs
from pavestream_service.cli import options, query, streams
from pavestream_service.cli.terminal import printable
from pavestream_service.errors import ServiceError
from pavestream_service.settings import Settings


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:  # as after `| head`, which click ends quietly
            raise
        except (ServiceError, InputError, NoDataError, FormatError, OSError, ModuleNotFoundError) as error:
            raise click.ClickException(printable(str(error))) from error


def _setting(option: str, field: str, **details: Any) -> options.Decorator:
    """An option of the server, with its default from `Settings` and its environment variable."""
    envvar = f"PAVESTREAM_{field.upper()}"
    return click.option(option, field, default=getattr(Settings, field), envvar=envvar, show_envvar=True, **details)


@click.group(cls=_Commands, context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Streaming multivariate density estimation in bounded memory."""
    # Where rich is installed, httpx would load its own command line, which takes longer than most of ours run.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


@main.command()
@_setting("--host", "host", help="The address to listen on.")
@_setting("--port", "port", type=click.IntRange(0, 65535), help="The port; 0 takes any free one.")
@_setting("--data-dir", "data_dir", type=click.Path(path_type=Path), help="Where streams are kept.")
@_setting(
    "--allowed-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="A name that clients may call the server by, besides localhost and IP addresses. Repeatable.",
)
@_setting("--max-streams", "max_streams", type=click.IntRange(1), help="The most streams at one time.")
@_setting(
    "--max-memory",
    "max_memory",
    type=click.IntRange(1),
    metavar="MIB",
    help="Writes are refused while all streams together hold this much. Default: half of the machine's or container's.",
)
@_setting("--redis-url", "redis_url", metavar="URL", help="Keep streams in this Redis server or cluster, not a folder.")
@_setting("--max-connections", "max_connections", type=click.IntRange(1), help="The most requests, and WebSockets.")
@_setting("--write-key", "write_keys", multiple=True, metavar="KEY", show_default=False, help="May do all. Repeatable.")
@_setting("--read-key", "read_keys", multiple=True, metavar="KEY", show_default=False, help="May query. Repeatable.")
@_setting(
    "--key-file",
    "key_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file of write keys. If it is not there, it is made with a random one.",
)
@_setting("--log-format", "log_format", type=click.Choice(list(logs.FORMATS)), help="Of the log on standard error.")
@_setting("--access-log", "access_log", is_flag=True, help="Log every request.")
def serve(**chosen: Any) -> None:
    """Run the service."""
    settings = Settings(**chosen)
    with _serving(settings):
        from pavestream_service import server

        server.serve(settings)


@main.command()
@_setting("--port", "port", type=click.IntRange(0, 65535), help="The port; 0 takes any free one.")
def demo(port: int) -> None:
    """Run the service with made-up streams that drift."""
    with _serving(Settings()):
        from pavestream_service.cli.demo import run_demo

        run_demo(port)


@contextmanager
def _serving(settings: Settings) -> Iterator[None]:
    logs.configure(settings.log_format)
    # The server shares out the cores itself. BLAS's threads wait by spinning, and stall fits when cores are busy.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    gc.set_threshold(50_000)  # at the default of 700, the collector takes a fifth of the start
    # uvicorn finishes its requests and then raises the signal again, which must leave time to close the log.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        try:
            yield
        except ServiceError as error:
            logging.getLogger(__name__).error("%s", error)
            raise SystemExit(1) from error


@main.command()
@click.argument("name")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.READABLE)
@options.server
@click.option("--columns", metavar="A,B", help="The columns to read. Default: the stream's, or all with numbers.")
@click.option("--weights", metavar="COLUMN", help="The column that holds each row's weight.")
@click.option("--time", metavar="COLUMN", help="The column that holds each row's time. Default: the time of arrival.")
@options.timing(" Default with --time: 1m.")
def ingest(name: str, files: tuple[Path, ...], url: str, key: str | None, **options: str | None) -> None:
    """Add the rows of files to the stream NAME.

    They are CSV, JSON, NDJSON, Parquet, Arrow or npy, and `-` is standard input.
    Every file is checked to its end before a row is sent, so a bad file changes nothing.
    """
    from pavestream_service.cli.ingest import ingest_files

    ingest_files(name, files, url, key, **options)


@main.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, metavar="SUMMARY", type=click.Path(path_type=Path), help="The file to write.")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler. Default: this machine's cores.")
@click.option("--columns", metavar="A,B", help="The columns to read. Default: the first file's that hold numbers.")
@click.option("--weights", metavar="COLUMN", help="The column that holds each row's weight.")
@click.option("--time", metavar="COLUMN", help="The column that holds each row's time, for --bucket or --half-life.")
@options.settings
def fit(
    files: tuple[Path, ...],
    out: Path,
    scheduler: str | None,
    columns: str | None,
    weights: str | None,
    time: str | None,
    seed: int,
    **settings: Any,
) -> None:
    """Summarise files or folders in parallel, without a server.

    The summary loads with DensityStream.from_bytes, or posts to a stream's /merge.
    """
    if not all(map(find_spec, ("dask", "distributed"))):
        raise ServiceError("This needs Dask. In the checkout: pip install '.[dask]', or use `python3 run.py fit`.")
    from pavestream_service.cli.fit import fit_files
    from pavestream_service.formats.table import Selection, parse_names

    fit_files(files, out, scheduler, Selection(parse_names(columns), weights, time), seed, settings)


for _command in (query.query, *streams.COMMANDS):
    main.add_command(_command)
