"""Air traffic as arithmetic: each track is a paving, tracks add up to blocks of time, and blocks are subtracted.

    python examples/air_traffic.py [FILE] [--x COLUMN] [--y COLUMN] [--time COLUMN] [--track COLUMN] [--out PICTURE]

Without a file it makes a day of tracks, in whose second half a storm closes part of the sky.
"""

import argparse
import sys
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from pavestream import Comparison, DensityStream, InputError, MappedPaving, root_for
from pavestream.reading import fold
from pavestream.times import read_time
from pavestream_service.errors import ServiceError
from pavestream_service.formats import media
from pavestream_service.formats.table import Selection, join

USUAL_NAMES = {
    "x": ("longitude", "lon", "lng", "long", "x"),
    "y": ("latitude", "lat", "y"),
    "time": ("timestamp", "time", "datetime", "t", "date"),
    "track": ("aircraft", "flight_id", "flight", "track_id", "id"),  # not "track", which in ADS-B is the heading
}
CELLS = 128  # across the traffic, unless --size is given


class Traffic(NamedTuple):
    names: list[str]
    positions: np.ndarray  # (n, 2)
    times: np.ndarray | None
    tracks: np.ndarray | None  # a number for the track of each position


def synthetic(flights: int = 400) -> Traffic:
    """Three airways cross a square of 400 km. After noon, aircraft keep 45 km from a storm at (30, 20)."""
    rng, along = np.random.default_rng(0), np.linspace(0, 1, 150)[:, None]
    airways = np.array([[[-200, -60], [200, 70]], [[-120, 200], [130, -200]], [[-200, 130], [200, 150]]])
    ends = airways[rng.integers(3, size=flights)] + rng.normal(0, 8, (flights, 2, 2))
    positions = ends[:, :1] * (1 - along) + ends[:, 1:] * along
    departures = np.linspace(6, 18, flights, endpoint=False)
    away = positions[departures >= 12] - [30, 20]
    distance = np.linalg.norm(away, axis=2, keepdims=True)
    positions[departures >= 12] += away * ((distance**4 + 45**4) ** 0.25 / distance - 1)
    times = datetime(2024, 7, 1, tzinfo=UTC).timestamp() + 3600 * departures[:, None] + 1500 * along.T
    return Traffic(["east", "north"], positions.reshape(-1, 2), times.ravel(), np.arange(flights).repeat(len(along)))


@dataclass(frozen=True)
class Positions(Selection):
    """Picks x, y and the track as columns, and the time. What is not named goes by its usual names."""

    x: str | None = None
    y: str | None = None
    track: str | None = None

    def among(self, names, numeric):
        def usual(role, candidates):
            known = {fold(name): name for name in candidates}
            return getattr(self, role) or next((known[each] for each in USUAL_NAMES[role] if each in known), None)

        numbers = [names[at] for at in numeric]
        x, y, time, track = usual("x", names), usual("y", names), usual("time", names), usual("track", numbers)
        rest = [name for name in numbers if name and name not in (x, y, time, track)]
        if not (x or y) and len(rest) == 2:
            x, y = rest
        if not (x and y):
            raise ServiceError(f"Name the positions with --x and --y. The columns of numbers are {numbers}.")
        return Selection((x, y, track) if track else (x, y), time=time).among(names, numeric)

    def by_position(self, width, numeric):
        """A file without a header has its columns' positions as names, from 0."""
        return self.among([str(at) for at in range(width)], numeric)


def read(path: Path, selection: Positions) -> Traffic:
    table = join(list(media.read(path, selection)))
    if table.points.ndim < 2 or table.columns is None:
        raise ServiceError("There are no rows of positions in named columns.")
    kept = np.isfinite(table.points[:, :2]).all(axis=1) & (True if table.times is None else np.isfinite(table.times))
    print(
        f"Read {', '.join(table.columns)}{'' if table.times is None else ' and times'}; {(~kept).sum():,} rows skipped"
    )
    table = replace(table, points=table.points[kept], times=None if table.times is None else table.times[kept])
    tracks = table.points[:, 2] if len(table.columns) > 2 else None
    return Traffic(list(table.columns[:2]), table.points[:, :2], table.times, tracks)


def two_blocks(traffic: Traffic, split: str | None) -> tuple[np.ndarray, list[str]]:
    """Which positions are in the later block, and what to call the two."""
    count = len(traffic.positions)
    if traffic.times is None and split:
        raise InputError("--split needs a column of times: name it with --time")
    if traffic.times is None or not count:
        return np.arange(count) >= count / 2, ["first half of the rows", "second half of the rows"]
    moment = read_time(split, "--split") if split else float(np.median(traffic.times))
    text = f"{np.datetime64(int(np.clip(moment, -1e11, 1e11)), 's')} UTC".replace("T", " ", 1)
    return traffic.times >= moment, [f"before {text}", f"from {text}"]


def total(pavings: list[MappedPaving]) -> MappedPaving:
    """Their sum, by halves, so that most additions are of small pavings."""
    half = len(pavings) // 2
    return total(pavings[:half]) + total(pavings[half:]) if half else pavings[0]


def pave_tracks(traffic: Traffic, rows: np.ndarray, size: np.ndarray, root: np.ndarray) -> list[MappedPaving]:
    """One paving for each track, refined to `size` where it has positions. Each integrates to their number."""
    tracks = np.zeros(rows.sum()) if traffic.tracks is None else traffic.tracks[rows]
    order = np.argsort(tracks, kind="stable")
    each = np.split(traffic.positions[rows][order], np.unique(tracks[order], return_index=True)[1][1:])
    return [MappedPaving.from_points(points, size, root=root, columns=traffic.names) for points in each]


def colour_limit(paving: MappedPaving) -> float:
    """A tenth of the mass lies in higher cells, so that a few busy ones do not wash out the rest."""
    size = abs(paving)
    return size.normalised().coverage(0.1).threshold * size.integral() if size.integral() else 1.0


def draw(panels: dict[str, MappedPaving], found: Comparison, view: np.ndarray, out: Path) -> None:
    """The last panel also shows the boxes that gained and lost most."""
    figure = Figure(figsize=(13, 9), layout="constrained")
    for ax, (title, paving) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        signed = "minus" in title
        top = colour_limit(paving if signed else next(iter(panels.values())))  # the sums share a scale
        paving.plot(ax=ax, vmin=-top * signed, vmax=top, cmap="RdBu_r" if signed else "YlGnBu", linewidth=0)
        ax.set(title=title, xlim=view[:, 0], ylim=view[:, 1])
    for region in found.gained[:2] + found.lost[:2]:
        lower, upper = np.clip([region.lower, region.upper], *view)
        colour = "darkred" if region.change > 0 else "navy"
        ax.add_patch(Rectangle(lower, *(upper - lower), fill=False, edgecolor=colour, linestyle="--"))
    figure.savefig(out, dpi=90)


def run(traffic: Traffic, split: str | None, size: float | None, out: Path) -> None:
    later, labels = two_blocks(traffic, split)
    if later.all() or not later.any():
        raise InputError("each of the two blocks of time needs positions, but one has none")
    low, high = np.quantile(traffic.positions, [0.001, 0.999], axis=0)  # a stray position does not set the scale
    extent = np.where(high > low, high - low, 1)
    sizes = extent / CELLS if size is None else np.full(2, size)
    root = root_for(traffic.positions, least=sizes)

    tracks = [pave_tracks(traffic, rows, sizes, root) for rows in (~later, later)]
    first, second = (total(each) for each in tracks)
    for label, own, block in zip(labels, tracks, (first, second), strict=True):
        print(f"{label}: {block.integral():,.0f} positions, {len(own):,} tracks, {block.leaves:,} leaves")
    whole, longest = first + second, max(tracks[0] + tracks[1], key=MappedPaving.integral)
    print(
        f"Both blocks: {whole.integral():,.0f} positions; less the longest track: {(whole - longest).integral():,.0f}"
    )
    difference = second.normalised() - first.normalised()

    streams = [DensityStream(traffic.names, bounds=root.tolist()) for _ in range(2)]
    for stream, rows in zip(streams, (~later, later), strict=True):
        stream.update(traffic.positions[rows])
    smoother = streams[1].histogram() - streams[0].histogram()
    found = streams[1].compare(streams[0])
    print(f"Share of the traffic that moved: {found.total_variation:.1%}")
    for verb, regions in (("Gained", found.gained), ("Lost", found.lost)):
        print(*(f"{verb} {region}\n" for region in regions[:2]), sep="", end="")

    panels = {
        f"Sum of tracks, {labels[0]}": first,
        f"Sum of tracks, {labels[1]}": second,
        "Later minus earlier, each normalised": difference,
        "Histogram minus histogram, with boxes of change": smoother,
    }
    draw(panels, found, np.array([low - extent / 50, high + extent / 50]), out)
    print(f"Wrote {out}")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, help="CSV, or any other table that `pavestream ingest` reads")
    for role, names in USUAL_NAMES.items():
        numbers = "a number for each track; " * (role == "track")
        parser.add_argument(f"--{role}", metavar="COLUMN", help=f"{numbers}by default one of {', '.join(names)}")
    parser.add_argument("--split", metavar="TIME", help="where the second block starts; by default the median time")
    parser.add_argument("--size", type=float, help=f"of a cell; by default at most 1/{CELLS} of the traffic's extent")
    parser.add_argument("--out", type=Path, default=Path("air_traffic.png"))
    given = parser.parse_args(arguments)
    try:
        selection = Positions(time=given.time, x=given.x, y=given.y, track=given.track)
        run(read(given.file, selection) if given.file else synthetic(), given.split, given.size, given.out)
    except (InputError, ServiceError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
