import inspect

from ray.rllib.connectors.connector_v2 import ConnectorV2

import coop_training


class Scaling(ConnectorV2):
    def __init__(self, factor):
        super().__init__()

    def __call__(self, *, batch, **_):
        return batch


def test_a_connector_keeps_its_arguments_without_reading_the_stack(monkeypatch):
    coop_training.task_config("matrix-game")
    monkeypatch.delattr(inspect, "getouterframes")
    assert Scaling(3).get_ctor_args_and_kwargs() == ((), {"factor": 3})
