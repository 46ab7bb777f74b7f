import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, where threads that spin while they wait only take each other's cores.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_WAIT_POLICY="PASSIVE")
gc.set_threshold(50_000)  # a full collection walks through all of torch and Ray

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def ray_started():
    import ray

    import coop_training

    # More CPUs than the machine may have, so that remote runners can be tested anywhere.
    # Workers must find our `tests` before the package of that name which sleap-io installs.
    paths = filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join(paths))
        coop_training.start_ray(num_cpus=4)
    yield
    ray.shutdown()


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are built but not rendered, which halves a command's time. Each study has a test that renders."""
    monkeypatch.setattr("coop_studies.reporting.report._saved", lambda *_: b"")


@pytest.fixture
def trained_here(monkeypatch, ray_started):
    """Jobs train in this process. It is for tests of what they write, and not of workers, failures or signals."""
    from tests.in_process import train_runs

    monkeypatch.setattr("coop_training.trials.tuning.train_runs", train_runs)
