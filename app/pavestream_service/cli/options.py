"""Options that several commands share."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pavestream_service.settings import Settings

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

READABLE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
WRITABLE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _json(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except ValueError:
        raise click.BadParameter("it must be JSON, as in the example that --help gives.") from None


def time_range(prefix: str = "") -> Decorator:
    return together(
        click.option(f"--{prefix}last", metavar="SPAN", help="Only the last so long, such as 15m. It needs buckets."),
        click.option(f"--{prefix}start", metavar="TIME", help="Only from this ISO 8601 date or epoch second on."),
        click.option(f"--{prefix}end", metavar="TIME", help="Only before this time."),
    )


def timing(bucket: str = "") -> Decorator:
    return together(
        click.option(
            "--bucket", metavar="SPAN", help=f"The width of a new stream's time buckets, such as 15m.{bucket}"
        ),
        click.option("--retention", metavar="SPAN", help="How long it keeps them."),
        click.option("--half-life", metavar="SPAN", help="The age at which its points weigh half."),
    )


server = together(
    click.option(
        "--url",
        default=f"http://{Settings.host}:{Settings.port}",
        envvar="PAVESTREAM_URL",
        show_envvar=True,
        help="The server.",
    ),
    click.option("--key", envvar="PAVESTREAM_KEY", show_envvar=True, help="An API key, if the server has keys."),
)
source = together(click.argument("source"), time_range(), server)
given = click.option("--given", metavar="X:1,Y:2", help="Use the conditional at these values.")
part = together(given, click.option("--marginal", metavar="A,B", help="Use the density of these columns alone."))
box = together(
    click.option("--lower", metavar="CORNER", help="1,,3 with a number or a gap for each column, or x:1,z:3."),
    click.option("--upper", metavar="CORNER", help="The same. A side that is not given is open."),
)
points = together(
    click.argument("files", metavar="[FILE]...", nargs=-1, type=READABLE),
    click.option("--point", "listed", metavar="1,2", multiple=True, help="A point, in place of files. Repeatable."),
)
histogram = together(
    click.option("--method", default="seb", help="seb, carving, average, mde or posterior."),
    click.option("-k", "k", type=float, help="Leaves that weigh more are split."),
    click.option("-m", "m", type=int, help="The most leaves."),
)
form = together(
    click.option("--json", "form", flag_value="json", help="Write JSON, with every digit."),
    click.option("--csv", "form", flag_value="csv", help="Write the table as CSV, with every digit."),
)
settings = together(
    click.option("--bounds", metavar="JSON", callback=_json, help="A pair for each column: [[0, null], [0, 1]]."),
    click.option("--units", metavar="JSON", callback=_json, help="One number, or one for each column: [1, 60]."),
    click.option("--memory", metavar="BYTES", type=int, help="The summary's budget. Default: 64 MiB."),
    timing(),
    click.option("--seed", type=int, default=0, help="For the sample."),
)
