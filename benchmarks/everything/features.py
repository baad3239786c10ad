"""Each feature, as each interface spells it. Every call gets new arguments, so no answer can be remembered."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.everything.cases import BUCKETS, Case
from benchmarks.everything.rivals import Rivals
from pavestream import DensityStream
from pavestream_service.formats import npy

SIZES = (1, 100, 10_000, 1_000_000)


@dataclass(frozen=True)
class Feature:
    name: str
    rivals: tuple[Callable, ...]
    argument: Callable[[Case, int], Any]  # made before the clock starts
    call: Callable[[Any, Any], object]  # on a stream of the library or of the client
    http: Callable[[Any], tuple[str, bytes | None]] | None = None  # the path within the stream, and the body of a POST
    command: Callable[[str, Any], list] | None = None  # arrays and bytes among the words become files
    socket: bool = False
    sizes: tuple[int, ...] = (0,)  # points a call; 0 where a call has none
    stream: str = "asked"
    durable: bool = False  # the service logs the argument
    fits: bool = False  # each call starts from the summary
    grows: bool = False  # the size is the stream's, to which 2% are added before each call


def listed(values) -> str:
    return ",".join(repr(value) if np.isfinite(value) else "" for value in np.asarray(values).tolist())


def at_points(route: str) -> Callable[[np.ndarray], tuple[str, bytes | None]]:
    """One point goes by GET and comes back as JSON. More go as npy, and come back so where the route can."""
    binary = "?format=npy" * (route in ("density", "anomaly", "coverage"))
    return lambda x: (f"{route}?point={listed(x[0])}", None) if len(x) == 1 else (route + binary, npy.encode(x))


def point_query(name: str, rivals: tuple[Callable, ...], call: Callable, **more: Any) -> Feature:
    def command(stream, points):
        return ["query", name, stream, points, "--json"]

    return Feature(name, rivals, Case.draw, call, at_points(name), command, sizes=SIZES, **more)


def box_query(name: str) -> Feature:
    return Feature(
        name,
        (Rivals.scan,),
        lambda case, _: case.box(),
        lambda s, box: getattr(s, name)(*box),
        lambda box: (f"{name}?lower={listed(box[0])}&upper={listed(box[1])}", None),
        lambda s, box: ["query", name, s, f"--lower={listed(box[0])}", f"--upper={listed(box[1])}"],
    )


def histogram(method: str) -> Feature:
    return Feature(
        f"histogram-{method}",
        (Rivals.tree_fit,),
        lambda case, _: int(case.random.integers(2**31)),
        lambda s, seed: s.histogram(method, seed=seed),
        lambda seed: (f"histogram?method={method}&seed={seed}&format=paving", None),
        lambda s, _: ["export", s, "--as", "paving", "--method", method],
        fits=True,
    )


def some_window(case: Case, _: int) -> tuple[int, int, np.ndarray]:
    start, end = case.random.integers(BUCKETS // 4, size=2).tolist()
    return start, BUCKETS - end, case.draw(1)


LOOKUPS = Rivals.tree_lookup, Rivals.mixture_lookup

FEATURES = [
    Feature(
        "ingest",
        (Rivals.histogram, Rivals.covariance),
        Case.draw,
        lambda s, x: s.update(x),
        lambda x: ("points", npy.encode(x)),
        lambda s, x: ["ingest", s, x],
        socket=True,
        sizes=SIZES,
        stream="fed",
        durable=True,
    ),
    Feature(
        "refit",
        (Rivals.tree_fit,),
        lambda case, _: case.draw(1),
        lambda s, x: s.logpdf(x),
        at_points("density"),
        sizes=SIZES[1:],
        fits=True,
        grows=True,
    ),
    point_query("density", LOOKUPS, lambda s, x: s.logpdf(x)),
    point_query("rodeo", (Rivals.rodeo,), lambda s, x: s.rodeo(x)),
    point_query("anomaly", (Rivals.forest,), lambda s, x: s.anomaly(x)),
    point_query("coverage", LOOKUPS, lambda s, x: s.coverage(0.95).contains(x)),
    box_query("probability"),
    box_query("count_in"),
    Feature(
        "grid",
        (Rivals.fft_grid,),
        lambda case, _: (case.random.permutation(case.dim)[:2].tolist(), int(case.random.integers(112, 145))),
        lambda s, grid: s.grid(*grid),
        lambda grid: (f"grid?columns={listed(grid[0])}&bins={grid[1]}", None),
        lambda s, grid: ["query", "grid", s, "--columns", listed(grid[0]), "--bins", grid[1], "--json"],
    ),
    Feature(
        "sample",
        (Rivals.mixture_draws,),
        lambda case, size: (size, int(case.random.integers(2**31))),
        lambda s, draws: s.sample(*draws),
        lambda draws: ("sample?n={}&seed={}&format=npy".format(*draws), None),
        lambda s, draws: ["query", "sample", s, "-n", draws[0], "--json"],
        sizes=SIZES,
    ),
    histogram("seb"),
    histogram("mde"),
    Feature(
        "windows",
        (Rivals.tree_fit,),
        some_window,
        lambda s, at: s.between(*at[:2]).logpdf(at[2]),
        lambda at: (f"density?start={at[0]}&end={at[1]}&point={listed(at[2][0])}", None),
        lambda s, at: ["query", "density", s, at[2], "--start", at[0], "--end", at[1]],
        stream="timed",
        fits=True,
    ),
    Feature(
        "compare",
        (Rivals.two_samples,),
        lambda case, _: (case.stream("other"), case.random.uniform(0.005, 0.01)),
        lambda s, to: s.compare(to[0], level=to[1]),
        lambda to: (f"compare?other=other&level={to[1]}", None),
        lambda s, to: ["query", "compare", s, "other", "--level", to[1]],
    ),
    Feature(
        "merge",
        (Rivals.sorting,),
        lambda case, _: case.stream("other"),
        lambda s, other: s.merge(other),
        lambda other: ("merge", other.to_bytes()),
        lambda s, other: ["merge", s, other.to_bytes()],
        stream="merged",
        durable=True,
    ),
    Feature(
        "snapshot",
        (Rivals.saving,),
        lambda *_: None,
        lambda s, _: s.to_bytes(),
        lambda _: ("snapshot", None),
        lambda s, _: ["export", s],
    ),
    Feature(
        "restart",
        (Rivals.tree_fit,),
        lambda case, _: (case.snapshot, case.draw(1)),
        lambda _, saved: DensityStream.from_bytes(saved[0]).logpdf(saved[1]),
        lambda saved: at_points("density")(saved[1]),
        lambda _, saved: ["query", "density", *saved],
        fits=True,
    ),
]
