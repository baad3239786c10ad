"""What can be asked of an expression over histograms, and how each answer is made."""

from abc import abstractmethod
from typing import Annotated, Any, NotRequired

import msgspec
from pydantic import Field, field_validator
from typing_extensions import TypedDict

from pavestream import MappedPaving, Schema
from pavestream.mapped import export
from pavestream.mapped.algebra import TOLERANCE
from pavestream.mapped.export import json_number
from pavestream.numerics.arrays import Floats
from pavestream_service.api.histogram_limits import check_listing
from pavestream_service.api.models import Basis, written, written_items
from pavestream_service.api.options import Options
from pavestream_service.api.shape_options import Corners
from pavestream_service.errors import TooLargeError
from pavestream_service.formats import media
from pavestream_service.formats.parts import columns
from pavestream_service.formats.table import Selection
from pavestream_service.settings import MAX_LISTED_LEAVES, MAX_LISTED_VALUES

_Number = Annotated[float | str, Field(description="The texts Infinity and -Infinity stand for those values.")]
_EXAMPLE = {"op": "-", "args": [{"stream": "stormy"}, {"stream": "fair"}]}


class Used(Basis):
    stream: str


class Row(TypedDict):
    lower: list[float]
    upper: list[float]
    value: _Number
    mass: _Number


class Answer(TypedDict):
    """Each route fills the optional fields of its own name."""

    columns: list[str] | None
    root: list[list[float]]
    error: Annotated[float, Field(description="The relative L1 error of re-paving; 0 if the answer is exact.")]
    histograms: Annotated[list[Used], Field(description="What each distinct term stands on, in order.")]
    integral: NotRequired[_Number]
    l1_distance: NotRequired[_Number]
    probability: NotRequired[float]
    coverage_level: NotRequired[list[float]]
    values: NotRequired[list[_Number]]
    rows: NotRequired[list[Row]]
    sample: NotRequired[list[list[float]]]
    threshold: NotRequired[Annotated[_Number, Field(description="Of `coverage`: the region's lowest value.")]]
    type: NotRequired[Annotated[str, Field(description="`geojson` answers a FeatureCollection.")]]
    features: NotRequired[list[dict[str, Any]]]


class Question(Options):
    expression: dict[str, Any] = Field(description="A JSON tree over streams' histograms.", examples=[_EXAMPLE])
    tolerance: float = Field(
        TOLERANCE, gt=0, le=1, description="The relative L1 error that a re-paving or approximation may have."
    )

    @field_validator("expression", "other", mode="before", check_fields=False)
    @classmethod
    def _decoded(cls, given: Any) -> Any:
        try:
            return msgspec.json.decode(given) if isinstance(given, str) else given
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"it is not JSON: {error}") from None

    def tree(self) -> dict[str, Any]:
        """What is worked out."""
        return self.expression

    def part(self, paving: MappedPaving) -> MappedPaving:
        """What the answer is about."""
        return paving

    @abstractmethod
    def answer(self, paving: MappedPaving) -> dict[str, Any]: ...


class Integral(Question, Corners):
    """The integral of an expression, everywhere or over a box."""

    def answer(self, paving: MappedPaving) -> dict[str, Any]:
        return {"integral": json_number(paving.integral(*self.corners(paving.schema)))}


class L1Distance(Question):
    """The integral of the absolute difference of two expressions."""

    other: dict[str, Any] = Field(description="The second expression.")

    def tree(self) -> dict[str, Any]:
        return {"op": "abs", "args": [{"op": "-", "args": [self.expression, self.other]}]}

    def answer(self, paving: MappedPaving) -> dict[str, Any]:
        return {"l1_distance": json_number(paving.integral())}


class Probability(Question, Corners):
    """The share of an expression's integral that lies in a box."""

    def answer(self, paving: MappedPaving) -> dict[str, Any]:
        return {"probability": paving.probability(*self.corners(paving.schema))}


class AtPoints(Question):
    points: list[list[float] | dict[str, float]] = Field([], description="By name, or in the order of `columns`.")

    def queries(self, schema: Schema) -> Floats:
        selection = Selection(expected=schema.columns, dim=schema.dim)
        table = media.decode(msgspec.json.encode(self.points), media.JSON, selection)
        return schema.queries(table.points, table.columns)


class Values(AtPoints):
    """The value of an expression at each point."""

    def answer(self, paving: MappedPaving) -> dict[str, Any]:
        return {"values": [json_number(each) for each in paving.pdf(self.queries(paving.schema)).tolist()]}


class Rows(Question):
    """The leaves of an expression."""

    zeros: bool = Field(True, description="Whether to list leaves of value 0.")

    def answer(self, paving: MappedPaving) -> dict[str, Any]:
        rows = export.rows(_listable(paving, self.zeros), self.zeros)
        return {"rows": written_items(row | {key: json_number(row[key]) for key in ("value", "mass")} for row in rows)}


class GeoJson(Question):
    """An expression's marginal of two columns, as rectangles."""

    columns: list[str | int] | None = Field(None, description="`lon,lat`: longitude first.")
    zeros: bool = Field(False, description="Whether to list leaves of value 0.")

    def answer(self, paving: MappedPaving) -> dict[str, Any]:
        features = export.features(_listable(paving, self.zeros), self.zeros)
        return {"type": "FeatureCollection", "features": written_items(features)}

    def part(self, paving: MappedPaving) -> MappedPaving:
        return paving.marginal(columns(self.columns, paving.schema)) if self.columns else paving


class Sample(Question):
    """Draws in proportion to an expression."""

    n: int = Field(1, ge=1, description="How many points to draw.")
    seed: int | None = Field(None, ge=0, description="The same seed gives the same draws.")

    def answer(self, paving: MappedPaving) -> dict[str, Any]:
        if self.n * paving.dim > MAX_LISTED_VALUES:
            raise TooLargeError(f"A sample has at most {MAX_LISTED_VALUES // paving.dim:,} points with these columns.")
        return {"sample": written(paving.sample(self.n, self.seed))}


class Coverage(AtPoints):
    """The value above which an expression has a share of its integral, and the coverage level of some points."""

    level: float = Field(0.95, description="The share of the mass that the region holds.")

    def answer(self, paving: MappedPaving) -> dict[str, Any]:
        found: dict[str, Any] = {"threshold": json_number(paving.coverage(self.level).threshold)}
        if self.points:
            found["coverage_level"] = written(paving.coverage_level(self.queries(paving.schema)))
        return found


def _listable(paving: MappedPaving, zeros: bool) -> MappedPaving:
    listed = paving.leaves if zeros else int((paving.values != 0).sum())
    advice = "Take a marginal or a region, or give its histograms fewer leaves with m or k."
    check_listing(listed, paving.dim, advice, MAX_LISTED_LEAVES)
    return paving
