"""What a command reads: a stream on a server, or a summary file. The two have the same verbs."""

from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click
import numpy as np
from click.core import ParameterSource

from pavestream.errors import FormatError, InputError, NoDataError
from pavestream.numerics.arrays import Floats
from pavestream_service.cli import files
from pavestream_service.client import Answer, Client, ClientError, NoStreamError, RemoteView, UnavailableError
from pavestream_service.errors import BadInputError, ServiceError
from pavestream_service.formats import media, parts, results
from pavestream_service.formats.table import Selection, parse_names


class Source:
    """`view` is the stream `whole` during the range asked for, and `density` its marginal or conditional."""

    def __init__(
        self,
        source: str,
        url: str,
        key: str | None,
        last: str | None = None,
        start: str | None = None,
        end: str | None = None,
        given: str | None = None,
        marginal: str | None = None,
        whole: Any = None,
    ) -> None:
        self.name = source
        if whole is None:
            whole = read_summary(Path(source)) if _is_file(source) else connect(url, key).stream(source)
        if last is not None and (start, end) != (None, None):
            raise BadInputError("Give a range either by --last, or by --start and --end.")
        self.whole = self.view = whole
        if (last, start, end) != (None, None, None):
            self.view = whole.between(start, end) if last is None else whole.last(last)
        self.description = self._describe()
        self.density: Any = self.view
        self.schema: Any = self.description
        if given or marginal:
            self.require_points()
            held = parts.pairs(parse_names(given) or ())
            self.density = parts.part_of(self.view, self.description, _numbers(held, "--given"), parse_names(marginal))
            self.schema = SimpleNamespace(columns=self.density.columns, dim=self.density.dim)

    @property
    def basis(self) -> dict[str, Any]:
        """The fields that say what an answer stands on."""
        return {name: value for name, value in vars(self.description).items() if name in ("count", "start", "end")}

    def require_points(self) -> None:
        if not self.description.count:
            raise NoDataError(f"{self.name} has no data" + (" yet." if self.view is self.whole else " in this range."))

    def columns(self, text: str | None) -> list[Any] | None:
        return parts.columns(parse_names(text) or (), self.schema) or None

    def corners(self, lower: str | None, upper: str | None, schema: Any = None) -> list[Any]:
        found = []
        for text, option in ((lower, "--lower"), (upper, "--upper")):
            corner = _numbers(parts.corner(parse_names(text) or ()), option) if text else None
            found.append(parts.by_column(corner, schema or self.schema) if isinstance(corner, dict) else corner)
        return found

    def points(self, paths: Sequence[Path], listed: Sequence[str]) -> Floats:
        """In the order of the density's columns, with NaN for a missing value."""
        if paths and listed:
            raise BadInputError("Give the points in files or by --point, but not both.")
        if self.name == "-" and files.STANDARD in paths:
            raise BadInputError("Standard input holds the summary, so give the points in a file or by --point.")
        found = [self._checked(np.array([_numbers(text.split(","), "--point")]), f"--point {text}") for text in listed]
        for path in paths:
            try:
                with files.stored(path) as file:
                    selection = Selection(expected=self.schema.columns, dim=self.schema.dim)
                    tables = [each.points for each in media.read(file, selection)]
            except ServiceError as error:
                raise ServiceError(f"{files.label(path)}: {error}") from error
            found += [self._checked(each, files.label(path)) for each in tables]
        if not found:
            raise BadInputError("There are no points to ask about. Give a file with rows, or --point 1,2.")
        return np.concatenate(found)

    def _checked(self, points: Floats, origin: str) -> Floats:
        if points.shape[1] != self.schema.dim:
            raise BadInputError(f"{origin}: a point needs {self.schema.dim} numbers, but has {points.shape[1]}.")
        return points

    def _describe(self) -> Answer:
        whole, view = self.whole, self.view
        if isinstance(view, RemoteView):
            try:
                described: Answer = view.describe()
            except (NoStreamError, UnavailableError) as error:
                nor = "" if _server_is_named() else f" Nor is there a summary file named {self.name!r}."
                raise ClientError(f"{error}{nor}") from error
            return described
        return Answer.of(results.description(self.name, whole, view))


def reply(view: RemoteView[Any], route: str, **parameters: Any) -> bytes:
    """The body of a query's answer, for a command that needs more or less than the client makes of it."""
    return bytes(view._session.mode.run(view._request("GET", route, parameters)).content)


def connect(url: str, key: str | None) -> Client:
    """A client that is closed when the command ends."""
    return click.get_current_context().with_resource(Client(url, key))


def read_summary(path: Path) -> Any:
    try:
        with click.open_file(path, "rb") as file:
            data = file.read()
        from pavestream import DensityStream

        return DensityStream.from_bytes(data)
    except (FormatError, InputError) as error:
        hint = "`pavestream fit` and `pavestream export` write summaries."
        raise BadInputError(f"{files.label(path)}: {error}. {hint}") from error


def _server_is_named() -> bool:
    return click.get_current_context().get_parameter_source("url") is ParameterSource.COMMANDLINE


def _is_file(source: str) -> bool:
    """A stream's name has no slash. One that is also a file's means the stream only beside --url."""
    return source == "-" or "/" in source or (not _server_is_named() and Path(source).is_file())


def _numbers(texts: Any, option: str) -> Any:
    """A list or a mapping of texts as one of numbers. None stays."""
    if isinstance(texts, dict):
        return dict(zip(texts, _numbers(list(texts.values()), option), strict=True))
    try:
        return [None if text is None else float(text) for text in texts]
    except ValueError:
        raise BadInputError(f"{option} takes numbers such as -1.5, but has {', '.join(map(repr, texts))}.") from None
