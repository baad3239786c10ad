"""Anomaly scores, as a query and during ingest."""

import json

import numpy as np
import pytest

from pavestream import DensityStream
from tests.service.support import normal, npy, ok, refused


def test_scores_are_calibrated_and_explained(server, name):
    server.add(name, normal(20_000), params={"columns": "x,y"})
    scores = np.array(server.ask(name, "anomaly", normal(20_000, seed=1))["score"])
    assert (scores > 0.99).mean() == pytest.approx(0.01, abs=0.004)
    answer = ok(server.http.get(f"{name}/anomaly?point=0,9&explain=true"))
    assert answer["score"][0] > 0.999
    assert answer["columns"][np.argmax(answer["shares"][0])] == "y"


def test_a_batch_is_scored_before_it_is_learnt(server, name):
    first = ok(server.http.post(f"{name}/points?score=true", json={"points": normal(1000).tolist()}))
    assert first["score"] == [None] * 1000
    expected = server.ask(name, "anomaly", [[0, 0], [7, 7]])["score"]
    answer = ok(server.http.post(f"{name}/points?score=true", json={"points": [[0, 0], [None, 1], [7, 7]]}))
    assert (answer["score"], answer["count"]) == ([expected[0], None, expected[1]], 1002)
    assert "score" not in ok(server.http.post(f"{name}/points", json={"points": [[0, 0]]}))


def test_frames_sent_ahead_are_scored_in_order(server, name):
    batches, library = [normal(500, seed=seed) for seed in range(4)], DensityStream()
    with server.socket(name, "?score=true") as socket:
        for batch in batches:
            socket.send(npy(batch))
        for batch in batches:
            scores = np.array(json.loads(socket.recv(60))["score"], float)
            np.testing.assert_array_equal(scores, library.update(batch, score=True).scores)


def test_a_flag_is_true_or_false(server, name):
    assert "true or false" in refused(server.http.post(f"{name}/points?score=yes", json={"points": [[1]]}), 422)
