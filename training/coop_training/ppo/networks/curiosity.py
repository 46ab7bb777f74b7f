"""The intrinsic curiosity module of Pathak et al. (2017), with the sizes of Jiang et al.'s code."""

from typing import Any

import torch
from torch import Tensor, nn

from coop_envs.agents.coding import Outputs
from coop_training.ppo.networks.modules import Encoder

FEATURES = 64
HIDDEN = 256
FORWARD_WEIGHT = 0.2
INVERSE_WEIGHT = 0.8
FIRST_ROW_NORM = 0.01


class Curiosity(nn.Module):
    """An agent is curious where it cannot predict the features of its next observation."""

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        super().__init__()
        self.encoder = Encoder(observation_space)
        self.outputs = Outputs.of(action_space)
        self.features = nn.Linear(self.encoder.inputs.size, FEATURES)
        self.inverse_model = _two_layers(2 * FEATURES, self.outputs.size)
        self.forward_model = _two_layers(FEATURES + self.outputs.size, FEATURES)

    @torch.no_grad()
    def start_small(self) -> None:
        """Shrinks the first features and so the bonus, which would otherwise saturate a clipped value loss."""
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                layer.bias.zero_()
        rows = self.features.weight.normal_()
        rows *= FIRST_ROW_NORM / rows.norm(dim=1, keepdim=True)

    def forward(self, observations: Tensor, actions: Tensor, following: Tensor) -> tuple[Tensor, Tensor]:
        """Returns each step's surprise (half the forward model's squared error), and the inverse model's loss."""
        now = self.features(self.encoder(observations))
        then = self.features(self.encoder(following))
        if self.outputs.continuous:
            chosen = actions.clamp(-1, 1)
        else:
            chosen = nn.functional.one_hot(actions.long(), self.outputs.size)
        predicted = self.forward_model(torch.cat([now, chosen.to(now.dtype)], dim=1))
        guessed = self.inverse_model(torch.cat([now, then], dim=1)).float()
        surprise = 0.5 * (predicted - then).float().square().sum(dim=1)
        if self.outputs.continuous:
            return surprise, nn.functional.mse_loss(guessed, chosen)
        return surprise, nn.functional.cross_entropy(guessed, actions.long())


def _two_layers(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, outputs))
