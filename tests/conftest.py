import os

import pytest
from hypothesis import settings

# Ray would put its workers behind every other process, and so behind the tests that run beside them.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def ray_started():
    import ray

    import coop_training

    # More CPUs than the machine may have, so that remote runners can be tested anywhere.
    coop_training.start_ray(num_cpus=4)
    yield
    ray.shutdown()
