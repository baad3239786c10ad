"""The options of the queries about a density's shape."""

from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat

from pavestream import Density, Schema
from pavestream.mapped.algebra import TOLERANCE
from pavestream.query.arguments import Axis
from pavestream_service.api.options import Options
from pavestream_service.formats.parts import by_column, part_of

_Corner = Annotated[
    list[float | None] | dict[str, float | None] | None,
    Field(description="`1,,3` with a number or a gap for each column, or `x:1,z:3`. A missing side is open."),
]


class Part(Options):
    """Which density is asked."""

    given: dict[str, FiniteFloat] | None = Field(None, description="`x:1,y:2`: the conditional at these values.")
    marginal: list[Axis] | None = Field(None, description="`a,b`: the density of these columns alone.")

    def of(self, whole: Density) -> Density:
        density: Density = part_of(whole, whole.schema, self.given, self.marginal)
        return density


class Corners(Options):
    lower: _Corner = None
    upper: _Corner = None

    def corners(self, schema: Schema) -> list[Any]:
        return [by_column(each, schema) if isinstance(each, dict) else each for each in (self.lower, self.upper)]


class BoxOptions(Part, Corners):
    pass


class GridOptions(BoxOptions):
    columns: list[Axis] | None = Field(None, description="`a,b`: the one or two columns to draw.")
    bins: int | list[int] = Field(128, description="For every column, or `64,32` for each.")
    format: Literal["grid", "rows"] = Field("grid", description="`rows` gives a flat list with an object for each bin.")


class SampleOptions(Part):
    n: int = Field(1, ge=0, description="How many points to draw.")
    seed: int | None = Field(None, ge=0, description="The same seed gives the same draws of the same estimate.")
    format: Literal["json", "npy"] = Field("json", description="`npy` answers the points alone, as an array.")


class QuantileOptions(Part):
    q: list[float] = Field([0.05, 0.25, 0.5, 0.75, 0.95], max_length=1024, description="`0.5,0.99`: the shares.")


class CoverageOptions(Part):
    level: float = Field(0.95, description="The share of the mass that the region holds.")
    levels: list[float] | None = Field(None, max_length=64, description="`0.5,0.9`: more levels, for contours.")


class KdeOptions(Options):
    columns: list[Axis] | None = Field(None, description="`a,b`: the one or two columns to smooth.")
    bandwidth: float | list[float] | None = Field(None, description="For every column, or `0.1,2` for each.")
    tolerance: float = Field(TOLERANCE, gt=0, le=1, description="The L1 error that the paving may have.")


class CellOptions(Options):
    columns: list[Axis] | None = Field(None, description="`a,b`: the cells as seen on these columns.")
    limit: int = Field(1000, ge=1, description="At most so many cells, the fullest first.")
