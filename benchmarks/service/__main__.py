"""The service's rates, latency, memory and start, each beside its limit in the same run.

    python -m benchmarks.service [TABLE ...] [--dims 2 10] [--seconds 1.5]

The server is a real process with a fresh data folder, and every batch is durable before it counts. The load
comes from the same machine, so leave at least two cores idle.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.service import footprint, ingest, neighbours, queries

TABLES = {
    "ingest": ingest.show,
    "files": ingest.show_files,
    "queries": queries.show_rates,
    "latency": queries.show_latency,
    "neighbours": neighbours.show,
    "streams": footprint.show_streams,
    "start": footprint.show_start,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.service", description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)}; all by default")
    parser.add_argument("--dims", type=int, nargs="+", default=[2, 10])
    parser.add_argument("--seconds", type=float, default=1.5, help="for each figure")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {', '.join(sorted(unknown))}")
    for name in options.tables or TABLES:
        with tempfile.TemporaryDirectory() as folder:
            TABLES[name](Path(folder), options.dims, options.seconds)


if __name__ == "__main__":
    main()
