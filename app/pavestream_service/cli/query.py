"""`pavestream query`: a command for each question, named as over HTTP."""

from typing import Any

import click

from pavestream_service.cli import options
from pavestream_service.cli.options import Decorator

_OF_SOURCE = ("source", "url", "key", "last", "start", "end", "given", "marginal")
_COLUMNS = click.option("--columns", metavar="A,B", help="Only these columns.")
_LEVEL = click.option("--level", default=0.01, help="The chance of a false alarm that `significant` allows.")


@click.group()
def query() -> None:
    """Ask a stream or a summary file a question.

    SOURCE is a stream's name, a summary file, or - for a summary on standard input. Points come from files of any
    format, from standard input, or from --point.
    """


def _open(chosen: dict[str, Any]) -> Any:
    from pavestream_service.cli.sources import Source

    source = Source(**{name: chosen.pop(name) for name in _OF_SOURCE if name in chosen})
    source.require_points()
    return source


def _add(name: str, about: str, *own: Decorator) -> None:
    """The command that writes the report of the function `name` in `answers`."""

    @query.command(name, help=about)
    @options.together(click.argument("source"), *own, options.time_range(), options.server, options.form)
    def ask(form: str | None, **chosen: Any) -> None:
        from pavestream_service.cli import answers

        source = _open(chosen)
        getattr(answers, name)(source, **chosen).write(form)


_add("density", "The density at each point.", options.points, options.part)
_add(
    "anomaly",
    "How unusual each point is, from 0 to 1.",
    options.points,
    click.option("--explain", is_flag=True, help="Add each column's share in it."),
)
_add(
    "rodeo",
    "Which columns matter at each point, or in the whole stream.",
    options.points,
    click.option("--scope", type=click.Choice(["local", "global"]), help="Bandwidths for each point, or for all."),
    click.option("--threshold", type=click.Choice(["hard", "soft"]), help="Default: hard."),
    click.option("--baseline", type=click.Choice(["uniform", "gaussian", "none"]), help="Of an irrelevant column."),
    click.option("--greedy", is_flag=True, help="Shrink only the most significant column at each step."),
)
_add("probability", "The mass of a box.", options.box, options.part)
_add("count_in", "The weight that fell in a box, without smoothing.", options.box)
_add(
    "quantile",
    "Each column's quantiles.",
    click.option("-q", "q", type=float, multiple=True, default=(0.05, 0.25, 0.5, 0.75, 0.95), help="Repeatable."),
    options.part,
)
_add(
    "coverage",
    "The highest-density region, and whether points lie in it.",
    options.points,
    click.option("--level", default=0.95, help="The share of the mass that the region holds."),
    options.part,
)
_add(
    "sample",
    "Independent draws of the density.",
    click.option("-n", "n", default=10, help="How many."),
    click.option("--seed", type=int, help="The same seed gives the same draws."),
    options.part,
)
_add(
    "grid",
    "One or two columns in equal bins.",
    _COLUMNS,
    click.option("--bins", default=32, help="For each column."),
    options.box,
    options.given,
)
_add(
    "cells",
    "The finest cells of the paving, fullest first.",
    _COLUMNS,
    click.option("--limit", default=1000, type=click.IntRange(1), help="At most so many."),
)
_add("histogram", "The leaves of a histogram.", options.histogram, _COLUMNS)
_add(
    "drift",
    "The distance of each window of time from the one before.",
    click.option("--step", metavar="SPAN", help="The length of a window. Default: one bucket."),
    _COLUMNS,
    _LEVEL,
)


@query.command()
@options.together(options.source, click.argument("other", required=False), options.time_range("other-"))
@options.together(_COLUMNS, _LEVEL, options.form)
def compare(other: str | None, columns: str | None, level: float, form: str | None, **chosen: Any) -> None:
    """How SOURCE differs from OTHER, or from another range.

    A range alone is compared with the equally long one before it.
    """
    from pavestream_service.cli import answers
    from pavestream_service.cli.sources import Source
    from pavestream_service.client import RemoteView

    during = {name: chosen.pop(f"other_{name}") for name in ("last", "start", "end")}
    server = {"url": chosen["url"], "key": chosen["key"]}
    source = _open(dict(chosen))
    if other is None and not any(during.values()):
        if source.view is source.whole:
            raise click.UsageError("Say what to compare: a second source, or a range such as --last 15m.")
        return answers.compare_with_before(source, columns, level).write(form)
    second = Source(other or source.name, **server, **during, whole=None if other else source.whole)
    if isinstance(source.view, RemoteView) and not isinstance(second.view, RemoteView):
        source = Source(**chosen, whole=source.whole.snapshot())
    elif isinstance(second.view, RemoteView) and not isinstance(source.view, RemoteView):
        second = Source(second.name, **server, **during, whole=second.whole.snapshot())
    answers.compare(source, second, columns, level).write(form)
