"""TorchRL's multi-agent PPO on a small nose-poke grid, with a centralised critic on `state()`."""

import sys

import pettingzoo
import supersuit
import torch
from tensordict.nn import InteractionType, TensorDictModule
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MLP, MultiAgentMLP, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import coop_envs  # noqa: F401 (it registers the environments)

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1  # below 1 for a brief run
torch.set_num_threads(1)
torch.manual_seed(0)

game = pettingzoo.make(
    "parallel", "coop/NosePoke-v0", condition="independent", rows=4, columns=2, max_cycles=50
)
game = supersuit.frame_stack_v1(game, 2)  # a little memory, since ready water cannot be seen
env = PettingZooWrapper(game, return_state=True, group_map={"agents": game.possible_agents}, seed=0)
inputs, states = game.observation_space("agent_0").shape[0], game.state_space.shape[0]

networks = MultiAgentMLP(inputs, 5, n_agents=2, centralised=False, share_params=True, depth=1, num_cells=128)
actor = ProbabilisticActor(
    TensorDictModule(networks, [("agents", "observation")], [("agents", "logits")]),
    in_keys={"logits": ("agents", "logits")},
    out_keys=[env.action_key],
    distribution_class=torch.distributions.Categorical,
    default_interaction_type=InteractionType.RANDOM,
    return_log_prob=True,
)
values = torch.nn.Sequential(MLP(states, 2, depth=1, num_cells=128), torch.nn.Unflatten(-1, (2, 1)))
critic = TensorDictModule(values, ["state"], [("agents", "state_value")])

keys = {"reward": env.reward_key, "value": ("agents", "state_value")}
keys |= {"done": ("agents", "done"), "terminated": ("agents", "terminated")}
advantage, loss = (
    GAE(gamma=0.9, lmbda=0.7, value_network=critic),
    ClipPPOLoss(actor, critic, normalize_advantage=True, normalize_advantage_exclude_dims=(-2,)),
)
advantage.set_keys(**keys)
loss.set_keys(action=env.action_key, **keys)
optimizer, returns = torch.optim.Adam(loss.parameters(), lr=5e-3), []

for _ in range(max(round(40 * scale), 2)):
    with torch.no_grad():
        batch = advantage(env.rollout(500, actor, break_when_any_done=False))
    returns.append(50 * batch["next", *env.reward_key].mean().item())
    for rows in torch.cat([torch.randperm(len(batch)) for _ in range(6)]).split(250):
        losses = loss(batch[rows])
        optimizer.zero_grad()
        (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
        optimizer.step()
print(f"return: {returns[0]:.1f} -> {returns[-1]:.1f}")
