import inspect

from ray.rllib.connectors.env_to_module import PrevActionsPrevRewards

import coop_training


def test_a_connector_keeps_its_arguments_without_reading_the_stack(monkeypatch):
    coop_training.task_config("matrix-game")
    monkeypatch.delattr(inspect, "getouterframes")
    connector = PrevActionsPrevRewards(n_prev_rewards=3)
    assert connector.get_ctor_args_and_kwargs()[1]["n_prev_rewards"] == 3
