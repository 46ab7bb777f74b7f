"""PPO on an outside environment, mpe2's `simple_spread`, against random play and against RLlib's stock PPO."""

import time

from mpe2 import simple_spread_v4

import coop_envs
from coop_envs.core.files import read_json
from coop_envs.running.recipes import resolve
from tests.benchmarks.measure import command, row

TASK = coop_envs.from_pettingzoo(simple_spread_v4.parallel_env, name="spread")
TASK_FILE = """import coop_envs
from mpe2 import simple_spread_v4
TASK = coop_envs.from_pettingzoo(simple_spread_v4.parallel_env, name="spread")
"""


def stock_config():
    """RLlib's own PPO, with the default recipe's networks, batches and epochs."""
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
    from ray.tune import register_env

    _, networks, training = resolve(TASK, {})
    names = ("lr", "gamma", "lambda_", "num_epochs", "minibatch_size", "train_batch_size")
    register_env("spread", lambda _: ParallelPettingZooEnv(simple_spread_v4.parallel_env()))
    return (
        PPOConfig()
        .environment("spread")
        .env_runners(num_env_runners=0)
        .training(**{name: getattr(training, name) for name in names}, use_kl_loss=False)
        .multi_agent(
            policies={f"agent_{seat}" for seat in range(3)}, policy_mapping_fn=lambda agent, *_, **__: agent
        )
        .rl_module(
            model_config={
                "fcnet_hiddens": [networks.hidden_size] * 2,
                "fcnet_activation": "tanh",
                "vf_share_layers": True,
            }
        )
    )


def steps_per_cpu_second(config, iterations):
    """Both algorithms sample and learn in this process. The first iteration only warms up."""
    algorithm = config.build_algo()
    algorithm.train()
    start = time.process_time()
    for _ in range(iterations):
        algorithm.train()
    seconds = time.process_time() - start
    algorithm.stop()
    return iterations * resolve(TASK, {}).training.train_batch_size / seconds


def against_stock_ppo(scratch):
    import ray
    import torch

    import coop_training

    coop_training.start_ray()
    torch.set_num_threads(1)  # Idle threads would spin, and count against stock PPO.
    stock = steps_per_cpu_second(stock_config(), 2)
    ours = steps_per_cpu_second(coop_training.task_config(TASK), 4)
    ray.shutdown()
    value = f"{ours / stock:.1f} times ({ours:,.0f} against {stock:,.0f} steps a CPU second)"
    row("PPO on `simple_spread` against RLlib's stock PPO", value, "2", ours >= 2 * stock)


def against_random_play(scratch):
    (scratch / "spread.py").write_text(TASK_FILE)
    seconds, _ = command("train", f"{scratch / 'spread.py'}:TASK", "--out", scratch / "run")
    trained = read_json(scratch / "run/summary.json")
    returns = coop_envs.play(TASK, ["random"], 400).totals()["return"].mean(axis=1)
    random_high = returns.mean() + 2 * returns.std() / len(returns) ** 0.5
    low, high = trained["return_interval"]
    value = (
        f"{trained['return']:.1f} ({low:.1f} to {high:.1f}) against {returns.mean():.1f}, in {seconds:.0f} s"
    )
    row(
        "The default run's return in `simple_spread` against random play's", value, "above", low > random_high
    )


BENCHMARKS = [against_stock_ppo, against_random_play]
