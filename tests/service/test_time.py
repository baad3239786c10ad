"""Ranges of time, retention and decay, on a real server."""

import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest

from pavestream import DensityStream
from tests.core.damage import T0, VERSION_1, VERSION_2, damaged
from tests.service.redis_servers import eventually
from tests.service.support import SUMMARY, Server, assert_moments, normal, ok, refused

SETTINGS = {"bucket": "1m", "retention": "1h", "memory": 2**23}
TIMES = T0 + np.arange(30_000) / 50
POINTS = normal(30_000) + np.where(TIMES < T0 + 300, 0, 10)[:, None]


def send_summary(server, name, **settings):
    stream = DensityStream(**settings)
    stream.update(POINTS, times=TIMES)
    return ok(server.http.post(f"{name}/merge", content=stream.to_bytes(), headers=SUMMARY))


def test_queries_take_a_range_and_say_what_they_cover(server):
    send_summary(server, "ranges", **SETTINGS)
    at_points = [f"{query}?point=0,0&" for query in ("density", "anomaly", "rodeo", "coverage", "histogram")]
    others = ("rodeo", "histogram", "probability", "count_in", "grid", "sample", "quantile", "cells")
    for query in (*at_points, *(f"{query}?" for query in others)):
        answer = ok(server.http.get(f"ranges/{query}start=2023-11-15T01:00:30+01:00&end={T0 + 290}"))
        assert (answer["count"], answer["start"], answer["end"]) == (15_000, T0, T0 + 300)
    whole, last = (ok(server.http.get(f"ranges/density?point=10,10{more}")) for more in ("", "&last=5m"))
    assert (whole["start"], last["start"], whole["end"]) == (T0, T0 + 300, T0 + 600)
    np.testing.assert_allclose([2 * whole["density"][0], last["density"][0]], 1 / (2 * np.pi), rtol=0.06)
    assert ok(server.http.post("ranges/count_in?last=6m", json={"upper": [5, None]}))["count_in"] == pytest.approx(3000)
    assert_moments(ok(server.http.get("ranges?last=2m")), POINTS[-6000:])
    assert ok(server.http.get("ranges/buckets"))["buckets"][1] == {"start": T0 + 60, "end": T0 + 120, "count": 3000}

    assert "range" in refused(server.http.get("ranges/density?point=0,0&end=5"), 409)
    assert "either" in refused(server.http.get("ranges/density?point=0,0&last=1m&end=5"), 422)
    assert "'15m'" in refused(server.http.get("ranges/density?point=0,0&last=soon"), 422)
    server.add("timeless", normal(10))
    assert "bucket" in refused(server.http.get("timeless/density?point=0,0&last=1m"), 422)


def test_points_without_times_go_by_their_arrival(server):
    assert ok(server.http.put("live", json={"bucket": 0.05, "retention": "500ms"}))["retention"] == 0.5
    assert server.add("live", normal(100))["expired"] == 0
    time.sleep(0.6)
    assert ok(server.http.get("live?last=0.2"))["count"] == 0
    assert server.add("live", normal(1))["count"] == 1
    assert server.describe("live")["expired"] == 100
    assert "bucket" in refused(server.http.put("live", json={"bucket": "1m"}), 409)
    assert "half_life" in refused(server.http.put("other", json={"half_life": "-1"}), 422)


def test_a_quiet_stream_expires_and_leaves_the_log(tmp_path):
    with Server(tmp_path) as server:
        ok(server.http.put("quiet", json={"bucket": 0.1, "retention": 0.5}))
        server.add("quiet", normal(100))
        eventually(lambda: not server.describe("quiet")["count"])
        assert len(server.http.get("quiet/snapshot").content) < 1000
        assert "no data" in refused(server.http.get("quiet/density?point=0,0"), 409)
        server.stop()
        with closing(sqlite3.connect(tmp_path / "log.sqlite3")) as log:
            assert log.execute("SELECT count(*) FROM records").fetchone() == (0,)
        server.start()
        assert [server.describe("quiet")[field] for field in ("count", "expired", "retention")] == [0, 100, 0.5]


def test_windows_and_decay_survive_a_restart(tmp_path):
    def answers(server):
        live = server.describe("live")
        return ok(server.http.get("old/density?point=10,10&last=3m")), live["weight"], live["clock"], live["mean"]

    with Server(tmp_path) as server:
        send_summary(server, "old", **SETTINGS, half_life="2m")
        ok(server.http.put("live", json={"half_life": 0.1}))
        for seed in range(3):
            server.add("live", normal(100, seed=seed))
        before = answers(server)
        assert 100 < before[1] < 300
        server.crash_and_restart()
        assert answers(server) == before
        assert_moments(server.describe("old"), POINTS, 0.5 ** ((TIMES[-1] - TIMES) / 120))


def test_history_outlasts_wild_batches_and_a_restart(tmp_path):
    with Server(tmp_path) as server:
        ok(server.http.put("old", json=SETTINGS))
        server.add("old", np.column_stack([POINTS, TIMES]), params={"time": 2})
        for days in (30, 31):
            server.add("old", np.column_stack([normal(50), TIMES[:50] + days * 86400]), params={"time": 2})
        ok(server.http.get("old/density?point=0,0&last=1h"))
        server.crash_and_restart()
        assert server.add("old", [[0, 0, T0 + 600]], params={"time": 2})["count"] == 30_101
        assert_moments(ok(server.http.get("old", params={"end": T0 + 600})), POINTS)
        assert ok(server.http.get("old/density?point=10,10&last=1h"))["count"] == 30_001


def test_late_expired_and_wild_times_are_reported(server, name):
    ok(server.http.put(name, json=SETTINGS))
    server.add(name, np.column_stack([POINTS, TIMES]), params={"time": 2})
    times = ["2023-11-15T00:00:10Z", "2023-11-14", "2073-01-01", None]
    answer = ok(server.http.post(f"{name}/points", json={"points": [[0, 0]] * 4, "times": times}))
    assert [answer[field] for field in ("accepted", "late", "expired", "ahead", "skipped")] == [2, 1, 1, 1, 1]
    assert ok(server.http.get(f"{name}?last=1h"))["count"] == 30_001
    assert server.describe(name)["expired"] == 1


def test_files_with_times(server, name, tmp_path):
    dates = np.datetime_as_string(TIMES[::10].astype("datetime64[s]"))
    rows = "".join(f"{date},{x},{y}\n" for date, (x, y) in zip(dates, POINTS[::10], strict=True))
    (file := tmp_path / "a.csv").write_text("when,x,y\n" + rows)
    assert "Buckets: 60 s" in server.ingest(name, file, "--time", "when").stdout
    assert_moments(ok(server.http.get(f"{name}?last=2m")), POINTS[-6000::10])
    assert "bucket cannot change" in server.ingest(name, file, "--time", "when", "--bucket", "1h").stderr

    ok(server.http.put("brief", json={"memory": 2**23}))
    result = server.ingest("brief", file, "--time", "when", "--bucket", "1m", "--retention", "3m")
    assert "older than the retention: 1,800" in result.stdout
    assert server.describe("brief")["memory"] == 2**23
    server.add("plain", normal(5))
    assert "times are not kept" in server.ingest("plain", file, "--time", "when").stdout


@pytest.mark.parametrize("original", [VERSION_1, VERSION_2], ids=["version 1", "version 2"])
def test_damaged_summaries_are_refused_or_harmless(server, name, original):
    """Into a new stream, and into a sound one, which a refusal leaves as it was."""
    statuses = set()
    for done, data in damaged(original, 50, seed=2):
        for sound in (False, True):
            if sound:
                ok(server.http.post(f"{name}/merge", content=original, headers=SUMMARY))
                before = server.http.get(f"{name}/snapshot").content
            statuses.add(status := server.http.post(f"{name}/merge", content=data, headers=SUMMARY).status_code)
            if status == 200:
                assert server.http.get(f"{name}/count_in").status_code in (200, 409), done
                DensityStream.from_bytes(server.http.get(f"{name}/snapshot").content)
            elif sound:
                assert server.http.get(f"{name}/snapshot").content == before, done
            server.http.delete(name)
    assert statuses == {200, 422}


def test_a_time_column_that_is_not_kept_is_listed_as_ignored(server):
    def send(name):
        return ok(server.http.post(f"{name}/points?time=t", json=[{"x": 1, "t": T0}]))["ignored"]

    ok(server.http.put("with-buckets", json=SETTINGS))
    assert (send("without-buckets"), send("with-buckets")) == (["t"], [])
