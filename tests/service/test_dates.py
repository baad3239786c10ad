"""The spellings of a time."""

import json
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest

from pavestream.times import read_time
from pavestream_service.errors import BadInputError
from pavestream_service.formats import media
from pavestream_service.formats.table import Selection, join
from tests.service.bodies import arrow, parquet
from tests.service.support import cli, ok, refused

MOMENTS = [datetime(2026, 4, 3, 0, 5, tzinfo=UTC), datetime(2026, 9, 21, 12, 30, tzinfo=UTC)]
MOMENTS += [datetime(1999, 12, 1, 23, 59, tzinfo=UTC)]
SECONDS = [moment.timestamp() for moment in MOMENTS]

DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d-%m-%Y"]
DAYS += ["%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%A, %B %d, %Y", "%Y%m%d"]
CLOCKS = ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S.%f UTC", "%m/%d/%Y %I:%M:%S %p", "%Y%m%d%H%M%S"]
CLOCKS += ["%d.%m.%Y, %H:%M", "%a %b %d %H:%M:%S %Y", "%a, %d %b %Y %H:%M:%S GMT", " %Y-%m-%d %H:%M "]
ZONED = ["%Y-%m-%dT%H:%M:%S%z", "%d/%b/%Y:%H:%M:%S %z", "%Y-%m-%d %H:%M:%S %z"]


def as_csv(cells):
    return ("t,x\n" + "".join(f'"{cell}",1\n' for cell in cells)).encode()


def read(cells):
    """The times in CSV, which must be those in JSON."""
    times = media.decode(as_csv(cells), media.CSV, Selection(time="t")).times
    body = json.dumps({"points": [[1]] * len(cells), "times": cells}).encode()
    np.testing.assert_array_equal(media.decode(body, media.JSON, Selection()).times, times)
    return times.tolist()


@pytest.mark.parametrize("spelling", DAYS + CLOCKS + ZONED)
def test_each_spelling_gives_the_same_times(spelling):
    zone = timezone(timedelta(hours=-5.5)) if spelling in ZONED else UTC
    cells = [moment.astimezone(zone).strftime(spelling) for moment in MOMENTS]
    assert read(cells) == [each - each % 86400 * (spelling in DAYS) for each in SECONDS]
    assert read_time(cells[1], "start") == read(cells)[1]  # in the library too, as this date is clear by itself


def test_spellings_may_be_mixed():
    assert read(["April 3rd, 2026 at 12:05 a.m.", "21 Sept 2026 14:30 +02:00", SECONDS[2]]) == SECONDS


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_epoch_numbers_in_any_unit(scale):
    assert read([int(each) * scale for each in SECONDS]) == pytest.approx(SECONDS, abs=1e-6)


def test_a_missing_time_is_nan():
    np.testing.assert_array_equal(read(["", "1970-01-02", "NA"]), [np.nan, 86400, np.nan])


@pytest.mark.parametrize(("last", "first"), [("13/04/2026", "2026-04-03"), ("04/13/2026", "2026-03-04")])
def test_a_date_at_the_end_of_a_file_settles_those_at_its_start(tmp_path, last, first):
    (tmp_path / "a.csv").write_bytes(as_csv(["03/04/2026"] + [""] * 300_000 + [last]))
    times = join(list(media.read(tmp_path / "a.csv", Selection(time="t")))).times
    assert times[[0, -1]].astype("M8[s]").astype("M8[D]").astype(str).tolist() == [first, "2026-04-13"]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["04/04/2026", "03/04/2026"], "row 2: '03/04/2026' may have the day or the month first"),
        (["13/04/2026", "04/13/2026"], "row 2: '04/13/2026' is not a time"),
        (["2026-02-30"], "'2026-02-30' is not a time"),
        (["2026-04-03 10:00 EST"], "EST' is not a time"),
        (["2026-04-03 25:00"], "is not a time"),
        (["26-04-13"], "is not a time"),
        (["10:30"], "is not a time"),
    ],
)
def test_a_time_that_is_not_clear_is_named(cells, cause):
    with pytest.raises(BadInputError, match=cause):
        read(cells)


@pytest.mark.parametrize(
    "column",
    [
        pa.array([86400, None], pa.timestamp("s")),
        pa.array([86400 * 10**9, None], pa.timestamp("ns", "Asia/Tokyo")),
        pa.array([date(1970, 1, 2), None]),
        pa.array([86400, None]),
        pa.array(["2 Jan 1970", None]).dictionary_encode(),
        pa.array(["1970-01-02T00:00:00", None], pa.string_view()),
    ],
    ids=lambda column: str(column.type),
)
def test_kinds_of_arrow_time(column):
    table = pa.table({"x": [1, 2], "t": column})
    for body, media_type in [(arrow(table), media.ARROW), (parquet(table), media.PARQUET)]:
        np.testing.assert_array_equal(media.decode(body, media_type, Selection(time="t")).times, [86400, np.nan])


def read_unsettled(cells, column="t"):
    body = as_csv(cells).replace(b"t", column.encode(), 1)
    return media.decode(body, media.CSV, Selection(time=column, may_be_days=True)).times.tolist()


@pytest.mark.parametrize("column", ["t", "Date", "days", "timestamps"])
@pytest.mark.parametrize("cells", [[46115, 46116], [46115.6041666667, "", 46120.5], ["46115,5"], ["2026-04-05", 46115]])
def test_serial_days_are_not_taken_for_seconds(cells, column):
    with pytest.raises(BadInputError, match="46115 is 2026-04-03, or seconds"):
        read_unsettled(cells, column)


def test_small_seconds_are_still_read():
    day = list(range(0, 86_400, 600))
    assert read_unsettled(day) == day
    assert read_unsettled(["1970-01-01 12:30:00"]) == read_unsettled(["1.1.1970 12:30"]) == [45_000]
    for column in ("seconds", "time_s", "Time (s)", "elapsed sec", "epoch"):
        assert read_unsettled([45_000], column) == [45_000]


def test_the_clock_of_a_stream_settles_whether_numbers_may_be_days(server, name):
    def post(stream, cells):
        url = f"{server.url}/v1/streams/{stream}/points?time=t"
        return server.http.post(url, content=as_csv(cells), headers={"Content-Type": media.CSV})

    ok(server.http.put(f"{server.url}/v1/streams/{name}", json={"bucket": "1h"}))
    refused(post(name, [46115]), 422)
    ok(post(name, [30_000]))
    assert ok(post(name, [46115]))["count"] == 2
    assert ok(post(f"{name}-without-time", [46115]))["count"] == 1


def test_the_commands_refuse_serial_days(server, name, tmp_path):
    (file := tmp_path / "a.csv").write_bytes(as_csv([46115, 46116]))
    fitted = cli("fit", file, "--time", "t", "--bucket", "1d", "--out", tmp_path / "out")
    for result in (server.ingest(name, file, "--time", "t"), fitted):
        assert (result.returncode, "spreadsheet's days" in result.stderr) == (1, True)
    refused(server.http.get(f"{server.url}/v1/streams/{name}"), 404)
    assert not (tmp_path / "out").exists()
