"""The commands that list, describe, draw, export and manage streams."""

import io
import os
from pathlib import Path
from typing import Any

import click

from pavestream_service.cli import files, options
from pavestream_service.errors import BadInputError

_PICTURES = ("png", "svg", "pdf", "jpg", "jpeg", "webp")
_EXPORTS = ("summary", "paving", "geojson")


@click.command("list")
@click.argument("summaries", metavar="[SUMMARY]...", nargs=-1, type=options.READABLE)
@options.together(options.server, options.form)
def list_streams(summaries: tuple[Path, ...], url: str, key: str | None, form: str | None) -> None:
    """List the server's streams, or some summary files."""
    from pavestream_service.cli.descriptions import listing
    from pavestream_service.cli.sources import Source, connect, read_summary

    found = [Source(str(path), url, key, whole=read_summary(path)).description for path in summaries]
    listing(found or connect(url, key).list(), for_people=not form).write(form)


@click.command()
@options.together(options.source, options.form)
def describe(form: str | None, **source: Any) -> None:
    """Show a stream's exact totals and its settings.

    SOURCE is a stream's name, a summary file, or - for a summary on standard input.
    """
    from pavestream_service.cli.descriptions import description
    from pavestream_service.cli.sources import Source

    description(Source(**source).description).write(form)


@click.command()
@click.option("--out", required=True, type=options.WRITABLE, help="A .png, .svg or .pdf file; - writes PNG to a pipe.")
@click.option(
    "--columns", metavar="A,B", help="One gives a curve, two a map, more every pair. Default: the first five."
)
@click.option("--log", is_flag=True, help="Use a log scale.")
@click.option("--bins", type=int, help="For each column.")
@options.together(options.box, options.given, options.source)
def plot(
    out: Path, columns: str | None, log: bool, bins: int | None, lower: str | None, upper: str | None, **chosen: Any
) -> None:
    """Draw the density of a stream or a summary file."""
    from pavestream_service.cli.sources import Source
    from pavestream_service.cli.terminal import printable

    if (kind := "png" if out == files.STANDARD else out.suffix[1:].lower()) not in _PICTURES:
        raise click.BadParameter(f"it ends in one of .{', .'.join(_PICTURES)}.", param_hint="--out")
    os.environ["MPLBACKEND"] = "agg"
    source = Source(**chosen)
    source.require_points()
    start, stop = source.corners(lower, upper)
    drawn = source.density.plot(source.columns(columns), log=log, bins=bins, lower=start, upper=stop)
    figure = (drawn[0, 0] if hasattr(drawn, "shape") else drawn).figure
    title = f"{Path(source.name).name}, {source.description.count:,} points" + f", given {chosen['given']}" * bool(
        chosen["given"]
    )
    figure.suptitle(printable(title), parse_math=False, usetex=False)
    figure.savefig(picture := io.BytesIO(), format=kind, dpi=150)
    files.write(out, picture.getvalue(), text=False)


@click.command()
@click.option("--out", default="-", type=options.WRITABLE, help="The file to write; - is standard output.")
@click.option("--as", "kind", type=click.Choice(_EXPORTS), help="Default: what --out ends in, or else summary.")
@click.option("--columns", metavar="A,B", help="Of a histogram. GeoJSON needs two, longitude first.")
@options.together(options.histogram, options.source)
def export(out: Path, kind: str | None, columns: str | None, method: str, k: Any, m: Any, **chosen: Any) -> None:
    """Save a summary, or a histogram as a paving or GeoJSON.

    For tables, use `pavestream query` with grid, histogram or sample, and --csv or --json.
    """
    from pavestream_service.cli.answers import fitted_histogram
    from pavestream_service.cli.report import as_json
    from pavestream_service.cli.sources import Source, reply
    from pavestream_service.client import RemoteView

    suffix = out.suffix[1:].lower()
    if kind is None and suffix in ("csv", "tsv", "json", "parquet", *_PICTURES):
        raise click.UsageError(
            f"A summary is no .{suffix} file. See `pavestream query` and `pavestream plot`, or --as."
        )
    source, kind = Source(**chosen), kind or (suffix if suffix in _EXPORTS else "summary")
    if kind == "summary":
        if source.view is not source.whole or (columns, method, k, m) != (None, "seb", None, None):
            raise click.UsageError("A summary is of a whole stream. The other options need --as paving or geojson.")
        return files.write(out, source.whole.to_bytes(), text=False, private=True)
    if out.is_file() and Path(source.name).is_file() and out.samefile(source.name):
        raise BadInputError(f"{out} is the summary itself. Choose another --out.")
    if kind == "paving" and isinstance(source.view, RemoteView) and not columns:  # without loading the library
        return files.write(out, reply(source.view, "histogram", format="paving", method=method, k=k, m=m), text=False)
    paving = fitted_histogram(source, columns, {"method": method, "k": k, "m": m})
    files.write(out, paving.to_bytes() if kind == "paving" else as_json(paving.to_geojson()), text=kind == "geojson")


@click.command()
@click.argument("name")
@click.option("--columns", metavar="A,B", help="The names. Default: those of the first batch.")
@options.together(options.settings, options.server, options.form)
def configure(name: str, columns: str | None, url: str, key: str | None, form: str | None, **settings: Any) -> None:
    """Create a stream with bounds, buckets or other settings."""
    from pavestream_service.cli.descriptions import description
    from pavestream_service.cli.sources import connect
    from pavestream_service.formats.table import parse_names

    description(connect(url, key).stream(name).configure(columns=parse_names(columns), **settings)).write(form)


@click.command()
@options.together(click.argument("name"), click.argument("summary", type=options.READABLE), options.server)
def merge(name: str, summary: Path, url: str, key: str | None) -> None:
    """Add a summary file to a stream. `-` is standard input."""
    from pavestream_service.cli.sources import connect

    with click.open_file(summary, "rb") as file:
        added = connect(url, key).stream(name).merge(file.read())
    click.echo(f"Added {added.accepted:,} points to {name}, which now has {added.count:,}.")


@click.command()
@options.together(click.argument("name"), options.server)
@click.confirmation_option(prompt="Delete this stream for good?")
def delete(name: str, url: str, key: str | None) -> None:
    """Remove a stream from the server."""
    from pavestream_service.cli.sources import connect

    connect(url, key).stream(name).delete()
    click.echo(f"Deleted {name}.")


COMMANDS = (list_streams, describe, plot, export, configure, merge, delete)
