"""Compiling: once, up front, and with the same answers whether or not the disk cache was used."""

import os
import shutil
import subprocess
import sys

from pavestream import warm

SCRIPT = """
import gc, hashlib
import numpy as np
from numba.core.dispatcher import Dispatcher
import pavestream
from tests.core.catalogue import CASES

def signatures():
    return sum(len(each.signatures) for each in gc.get_objects() if type(each).__base__ is Dispatcher)

cached = pavestream.is_compiled()
pavestream.warm_up()
compiled, digest = signatures(), hashlib.sha256()
for case in CASES.values():
    points = case.points(np.random.default_rng(0))[-20000:]
    stream = case.fed(points)
    stream.merge(case.fed(points * (1 if case.weigh else 3)))
    at = np.nan_to_num(points[:500], posinf=0, neginf=0)
    digest.update(stream.to_bytes())
    for answer in (stream.logpdf(at), stream.rodeo(at[:2]).logpdf, stream.anomaly(at), stream.explain(at[:2])):
        digest.update(answer)
    slice_ = stream.conditional({-1: stream.quantile(0.5)[-1]}) if stream.dim > 1 else stream
    digest.update(np.r_[stream.probability(at[0]), stream.count_in(at[0]), slice_.sample(9, 0).ravel()])
    digest.update(np.r_[slice_.grid([0]).mass, stream.marginal(-1).logpdf(at[:, -1]), len(stream.cells())])
for size in (3000, 3001):  # at least one has points that wait beside its leaves
    stream = pavestream.DensityStream(memory=2**20)
    stream.update(np.random.default_rng(0).normal(size=(size, 3)))
    digest.update(stream.histogram().to_bytes())
print(cached, compiled, signatures() - compiled, digest.hexdigest())
"""


def test_warming_up_compiles_everything_and_a_restart_gives_the_same_answers(tmp_path, pytestconfig):
    def run():
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", SCRIPT]
        return subprocess.check_output(command, env=environment, cwd=pytestconfig.rootpath, text=True).split()

    (before, fresh, fresh_later, fresh_digest), (after, loaded, loaded_later, loaded_digest) = run(), run()
    assert (before, after) == ("False", "True")
    assert int(fresh) > int(loaded) > 0
    assert fresh_later == loaded_later == "0"
    assert fresh_digest == loaded_digest


def test_a_changed_callee_renews_the_cache_of_its_callers_alone(tmp_path, pytestconfig):
    shutil.copytree(pytestconfig.rootpath / "core/pavestream", tmp_path / "pavestream")
    modules = ["pavestream.estimate.prune", "pavestream.summary.totals"]
    script = f"from pavestream.numerics.jit import cache_folder; print(*map(cache_folder, {modules}), sep='\\n')"

    def folders():
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).splitlines()

    before = folders()
    with open(tmp_path / "pavestream/numerics/normaliser.py", "a") as callee:
        callee.write("# changed\n")
    assert [old != new for old, new in zip(before, folders(), strict=True)] == [True, False]


def test_another_process_can_fill_the_cache():
    warm._stamp().unlink(missing_ok=True)
    warm.fill_cache()
    assert warm.is_compiled()
