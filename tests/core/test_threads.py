"""Large batches use every core, and no answer depends on how many there are."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from pavestream.numerics.blas import one_blas_thread
from pavestream.numerics.threads import in_chunks, together

DIGEST = """
import hashlib, threading
import numpy as np
from pavestream import DensityStream

def work():
    threading.main_thread().join()  # after which Python starts no pool
    feed()

def feed():
    rng, stream = np.random.default_rng(0), DensityStream(memory=2**23)
    for shift in range(6):
        points = rng.normal(size=(50_000, 3)) ** 3 + shift
        stream.update(points, rng.random(50_000) if shift % 2 else None)
    print(hashlib.sha256(stream.to_bytes() + stream.logpdf(points).tobytes()).hexdigest())

feed()
threading.Thread(target=work).start()
"""


def test_a_stream_is_the_same_on_any_number_of_cores_and_after_the_main_thread_ends():
    digests = []
    for cores in "1", "5":
        environment = os.environ | {"NUMBA_NUM_THREADS": cores, "OPENBLAS_NUM_THREADS": cores}
        done = subprocess.run([sys.executable, "-c", DIGEST], env=environment, capture_output=True, text=True)
        assert done.stderr == ""
        digests += done.stdout.split()
    assert len(digests) == 4
    assert len(set(digests)) == 1


@pytest.mark.parametrize(("count", "size"), [(0, 0), (0, 4), (3, 4), (4, 4), (1001, 10)])
def test_chunks_come_back_in_order(count, size):
    assert np.concatenate(in_chunks(lambda some: np.arange(count)[some], count, size)).tolist() == list(range(count))


@pytest.mark.parametrize("failing", [0, 1, 5])
def test_an_error_is_raised_once_no_job_is_running(failing):
    running = []

    def job(number):
        running.append(number)
        threading.Event().wait(0.01)
        running.remove(number)
        if number == failing:
            raise KeyError(number)

    with pytest.raises(KeyError):
        together([lambda number=number: job(number) for number in range(8)])
    assert running == []


def test_blas_has_one_thread_until_the_last_user_leaves():
    def limits():
        return {each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]}

    with threadpool_limits(2):
        before = limits()
        with one_blas_thread:
            with one_blas_thread:
                pass
            assert limits() <= {1}
        assert limits() == before
