"""The intrinsic curiosity module of Pathak et al. (2017), with the sizes of Jiang et al.'s code."""

import torch
from torch import Tensor, nn

FEATURES, HIDDEN = 64, 256
FORWARD_WEIGHT, INVERSE_WEIGHT = 0.2, 0.8


class Curiosity(nn.Module):
    """An agent is curious where it cannot predict the features of its next observation."""

    def __init__(self, inputs: int, actions: int) -> None:
        super().__init__()
        self.actions = actions
        self.features = nn.Linear(inputs, FEATURES)
        self.inverse_model = _two_layers(2 * FEATURES, actions)
        self.forward_model = _two_layers(FEATURES + actions, FEATURES)

    def forward(self, observations: Tensor, actions: Tensor, following: Tensor) -> tuple[Tensor, Tensor]:
        """Half the squared forward error of each step, and the inverse model's loss."""
        now, then = self.features(observations), self.features(following)
        chosen = nn.functional.one_hot(actions, self.actions).to(now.dtype)
        predicted = self.forward_model(torch.cat([now, chosen], dim=1))
        guessed = self.inverse_model(torch.cat([now, then], dim=1))
        surprise = 0.5 * (predicted - then).float().square().sum(dim=1)
        return surprise, nn.functional.cross_entropy(guessed.float(), actions)


def _two_layers(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, outputs))
