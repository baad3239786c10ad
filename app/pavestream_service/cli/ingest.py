"""`pavestream ingest`: read and check all the files, then send them as binary batches."""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from pavestream_service.cli.files import label, stored
from pavestream_service.cli.spool import Spool
from pavestream_service.cli.terminal import echo_columns
from pavestream_service.client import Client, NoStreamError, RemoteStream
from pavestream_service.client.modes import Blocking
from pavestream_service.errors import ServiceError
from pavestream_service.formats import media
from pavestream_service.formats.table import Selection, parse_names
from pavestream_service.formats.times import may_be_days

_DEFAULT_BUCKET = "1m"
_SETTINGS = ("bounds", "units", "memory", "seed", "bucket", "retention", "half_life")
_REPORTED = {
    "skipped": "Rows skipped for a missing or infinite value, or a weight of 0",
    "expired": "Rows left out for being older than the retention",
    "ahead": "Points so far ahead of the others that the stream's clock has not followed them",
    "outside": "Points outside the declared bounds",
}


def ingest_files(
    name: str,
    files: Sequence[Path],
    url: str,
    key: str | None,
    columns: str | None,
    weights: str | None,
    time: str | None,
    **timing: str | None,
) -> None:
    with Client(url, key) as client, tempfile.TemporaryFile(prefix="pavestream-") as file:
        stream, spool = client.stream(name), Spool(file, None, None)
        known: dict[str, Any] = {}
        with suppress(NoStreamError):
            known = vars(found := stream.describe())
            spool = Spool(file, found.columns, found.dim)
        timeless = known.get("count") and not (known.get("bucket") or known.get("half_life"))
        unsettled = not timeless and may_be_days(known.get("clock"))
        for path in files:
            chosen = Selection(parse_names(columns), weights, time, may_be_days=unsettled)
            _read(path, spool, replace(chosen, expected=spool.columns, dim=spool.dim))
        if not spool.rows:
            raise ServiceError("There are no rows of data to send.")
        echo_columns(spool.columns, spool.dim, spool.ignored)
        _keep_time(stream, known, spool, time is not None, timing)
        totals = _send(spool, stream)
    click.echo(f"Added {totals['accepted']:,} points to {name}, which now has {totals['count']:,}.")
    for field, text in _REPORTED.items():
        if totals[field]:
            click.echo(f"{text}: {totals[field]:,}")


def _keep_time(
    stream: RemoteStream[Blocking], known: dict[str, Any], spool: Spool, timed: bool, timing: dict[str, str | None]
) -> None:
    """Give the stream its settings for time. A new one gets buckets if the rows have times, or those would be lost."""
    settings: dict[str, Any] = {name: value for name, value in timing.items() if value is not None}
    if timed and not settings and "count" not in known:
        settings["bucket"] = _DEFAULT_BUCKET
    if settings:
        if not known.get("count"):  # an empty stream is made anew, so its other settings go along
            kept = {name: known[name] for name in _SETTINGS if known.get(name) is not None}
            settings = kept | {"columns": spool.columns} | settings
        known = vars(stream.configure(**settings))
    if timed and known.get("bucket"):
        click.echo(f"Buckets: {known['bucket']:g} s")
    elif timed and not known.get("half_life"):
        click.echo("The times are not kept, as this stream was created without `bucket` or `half_life`.")


def _read(path: Path, spool: Spool, selection: Selection) -> None:
    start = spool.rows
    try:
        with stored(path) as file, _progress(f"Reading {Path(label(path)).name}") as advance:
            for table in media.read(file, selection):
                spool.add(table, spool.rows - start)
                advance(len(table.points))
    except (ServiceError, OSError) as error:
        raise ServiceError(f"{label(path)}: {error} Nothing was sent.") from error


def _send(spool: Spool, stream: RemoteStream[Blocking]) -> Counter[str]:
    totals: Counter[str] = Counter()
    try:
        with _progress("Sending", spool.rows) as advance:
            for batch in spool:
                added = stream.update(batch)
                totals.update(vars(added), rows=batch.rows)
                totals["count"] = added.count
                advance(batch.rows)
    except (ServiceError, KeyboardInterrupt) as error:
        cause = str(error).rstrip(".") or "Interrupted"
        raise ServiceError(f"{cause}. The server acknowledged {totals['rows']:,} of {spool.rows:,} rows.") from error
    return totals


@contextmanager
def _progress(label: str, rows: int | None = None) -> Iterator[Callable[[int], object]]:
    """A bar on standard error, where that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=rows, unit=" rows", unit_scale=True) as bar:
        yield bar.update
