"""The intrinsic curiosity module of Pathak et al. (2017), with the sizes of Jiang et al.'s code."""

from typing import Any

import torch
from torch import Tensor, nn

from coop_envs.agents.coding import Outputs
from coop_training.ppo.networks.encoders import Encoder, first_layer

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
        self.features = first_layer(self.encoder.inputs, FEATURES)
        self.inverse_model = _two_layers(2 * FEATURES, self.outputs.size)
        self.forward_model = _two_layers(FEATURES + self.outputs.size, FEATURES)

    @torch.no_grad()
    def start_small(self) -> None:
        """Shrinks the first features and so the bonus, which would otherwise saturate a clipped value loss."""
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                layer.bias.zero_()
        for matrix in self.features.parameters():
            if matrix.ndim == 2:
                matrix.normal_()
                matrix *= FIRST_ROW_NORM / matrix.norm(dim=1, keepdim=True)

    def forward(self, observations: Any, actions: Tensor, following: Any) -> tuple[Tensor, Tensor]:
        """Returns each step's surprise (half the forward model's squared error), and the inverse model's loss."""
        now = self.features(self.encoder(observations))
        then = self.features(self.encoder(following))
        if self.outputs.continuous:
            chosen = actions.clamp(-1, 1)
        else:
            choices = self.outputs.choices or [self.outputs.size]
            parts = actions.long().view(len(actions), -1).unbind(1)
            chosen = torch.cat(list(map(nn.functional.one_hot, parts, choices)), dim=1)
        predicted = self.forward_model(torch.cat([now, chosen.to(now.dtype)], dim=1))
        guessed = self.inverse_model(torch.cat([now, then], dim=1)).float()
        surprise = 0.5 * (predicted - then).float().square().sum(dim=1)
        if self.outputs.continuous:
            return surprise, nn.functional.mse_loss(guessed, chosen)
        losses = map(nn.functional.cross_entropy, torch.split(guessed, choices, dim=1), parts)
        return surprise, torch.stack(list(losses)).sum()


def _two_layers(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, outputs))
