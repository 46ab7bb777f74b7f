"""The central critic of MAPPO (Yu et al. 2022), which reads the game's global state."""

from typing import Any

from torch import Tensor, nn

from coop_training.ppo.networks.encoders import Encoder, first_layer


class CentralCritic(nn.Module):
    """Estimates each seat's value from the global state, with two ReLU layers. It is no part of an agent."""

    def __init__(self, state_space: Any, seats: int, units: int) -> None:
        super().__init__()
        self.units = units
        self.encoder = Encoder(state_space)
        self.input = first_layer(self.encoder.inputs, units)
        self.hidden = nn.Linear(units, units)
        self.value = nn.Linear(units, seats)

    def forward(self, states: Tensor) -> Tensor:
        """Returns values with the states' leading axes, and then one for each seat."""
        activity = self.hidden(self.input(self.encoder(states)).clamp(min=0)).clamp(min=0)
        return self.value(activity)  # type: ignore[no-any-return]
