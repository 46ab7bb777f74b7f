"""Our networks as RLModules. Each one's `state_dict` is the content of an agent file."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.distribution.torch.torch_distribution import TorchMultiCategorical
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import Tensor, nn

from coop_envs.agents.coding import Outputs
from coop_envs.agents.layers import CORES
from coop_envs.agents.network import Network
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_training.ppo.networks.distributions import with_mask
from coop_training.ppo.networks.encoders import Encoder, first_layer
from coop_training.ppo.networks.recurrences import GRU, ReluRNN

MODEL_SETTINGS = ("hidden_size", "max_seq_len")
"""What our networks read from their `model_config`."""
FIRST_LOG_STD = -0.5

State = dict[str, Tensor]


class NetworkModule(TorchRLModule, ValueFunctionAPI):
    """A network of two layers, with linear heads for the policy and the value. Subclasses give its `run`."""

    kind: ClassVar[str]
    """The value of the setting `network` that chooses this class."""
    traceable: ClassVar[bool] = True

    def setup(self) -> None:
        self.model_config.setdefault("max_seq_len", 10)
        self.units = units = self.model_config.get("hidden_size", 256)
        layout = CORES[self.kind]
        self.encoder = Encoder(self.observation_space)
        self.outputs = Outputs.of(self.action_space)
        self.input = first_layer(self.encoder.inputs, layout.gates * units)
        setattr(self, layout.second_layer, nn.Linear(units, layout.gates * units))
        self.policy = nn.Linear(units, self.outputs.size)
        self.value = nn.Linear(units, 1)
        if self.outputs.continuous:
            self.log_std = nn.Parameter(torch.full((self.outputs.size,), FIRST_LOG_STD))
        if choices := self.outputs.choices:  # RLlib has no default distribution for a MultiDiscrete
            self.action_dist_cls = TorchMultiCategorical.get_partial_dist_cls(input_lens=choices)

    def run(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        """Returns the hidden activity and the last state. Recurrent arrays are indexed [step, sequence, ...]."""
        raise NotImplementedError

    def as_network(
        self, weights: dict[str, Array] | None = None, notes: dict[str, str] | None = None
    ) -> Network:
        """Returns the same network without torch, with this module's weights unless others are given."""
        notes = {**(notes or {}), "network": self.kind}
        return Network(weights or self.get_state(), self.encoder.inputs, self.outputs, notes)

    def get_initial_state(self) -> dict[str, Array]:
        return {name: np.zeros(self.units, np.float32) for name in CORES[self.kind].state_names}

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        activity, state = self._activity(batch)
        outputs: dict[str, Any] = {Columns.ACTION_DIST_INPUTS: self._policy(activity)}
        outputs = with_mask(outputs, batch)  # the stock runner samples from these
        if state:
            outputs[Columns.STATE_OUT] = {name: tensor.float() for name, tensor in state.items()}
        return outputs

    def _forward_train(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        activity, _ = self._activity(batch)
        return {Columns.ACTION_DIST_INPUTS: self._policy(activity), Columns.EMBEDDINGS: activity}

    def compute_values(self, batch: dict[str, Any], embeddings: Tensor | None = None) -> Tensor:
        activity = self._activity(batch)[0] if embeddings is None else embeddings
        return _read_out(self.value, activity).squeeze(-1)

    def _activity(self, batch: dict[str, Any]) -> tuple[Tensor, State]:
        """Returns the hidden activity, indexed [sequence, step, unit] but stored step by step, and the last state."""
        inputs = self.encoder(batch[Columns.OBS])
        if not CORES[self.kind].state_names:
            return self.run(inputs, {})
        activity, state = self.run(inputs.transpose(0, 1).contiguous(), batch[Columns.STATE_IN])
        return activity.transpose(0, 1), state

    def _policy(self, activity: Tensor) -> Tensor:
        """Returns the actions' logits, or the means and then the log standard deviations of continuous actions."""
        outputs = _read_out(self.policy, activity)
        if self.outputs.continuous:
            return torch.cat([outputs, self.log_std.expand_as(outputs)], dim=-1)
        return outputs


def initialise_like_torch_rnn(module: Any) -> None:
    """Draws the input layer's weights as `torch.nn.RNN` does, within bounds that follow from the number of units."""
    if not isinstance(module, NetworkModule):
        raise InputError(f"first_weights=published has no effect on {type(module).__name__}. Set it to torch")
    bound = module.units**-0.5
    for parameter in module.input.parameters():
        nn.init.uniform_(parameter, -bound, bound)


def _read_out(head: nn.Linear, activity: Tensor) -> Tensor:
    """Applies a linear head to activity that is indexed [sequence, step, unit] or [row, unit]."""
    if activity.ndim == 2:
        return head(activity).float()  # type: ignore[no-any-return]
    output: Tensor = head(activity.transpose(0, 1))  # in memory order, so nothing is copied
    return output.transpose(0, 1).float()


class RecurrentAgent(NetworkModule):
    """An RLModule with a vanilla ReLU RNN (Jiang et al., "Agent architecture"), to use or to subclass.

    Its `model_config` may give `hidden_size` and `max_seq_len`, which are 256 and 10 by default.
    """

    kind = "rnn"

    def run(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        if self.encoder.inputs.codes:
            drive = self.input(inputs) + self.recurrent.bias
        else:  # adding the biases first saves a pass over the drive
            drive = nn.functional.linear(inputs, self.input.weight, self.input.bias + self.recurrent.bias)
        weight = self.recurrent.weight.to(drive.dtype)
        hidden = ReluRNN.apply(drive, state["hidden"], weight)  # type: ignore[no-untyped-call]
        return hidden, {"hidden": hidden[-1]}


class GRUAgent(NetworkModule):
    """The RLModule of `network=gru`: one GRU layer, under linear policy and value heads."""

    kind = "gru"

    def run(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        drive = self.input(inputs)
        weight, bias = self.recurrent.weight.to(drive.dtype), self.recurrent.bias.to(drive.dtype)
        hidden = GRU.apply(drive, state["hidden"], weight, bias)  # type: ignore[no-untyped-call]
        return hidden, {"hidden": hidden[-1]}


class LSTMAgent(NetworkModule):
    """The RLModule of `network=lstm`: one LSTM layer, under linear policy and value heads."""

    kind = "lstm"
    traceable = False  # torch's LSTM is one fused operator

    def run(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        weight, bias = self.input.weight, self.input.bias
        if self.encoder.inputs.codes:  # torch's LSTM has only a linear first layer, which passes our drive on
            inputs = self.input(inputs)
            weight, bias = torch.eye(len(bias), device=bias.device), torch.zeros_like(bias)
        weights = [weight, self.recurrent.weight, bias, self.recurrent.bias]
        first = [state["hidden"][None], state["cell"][None]]
        lstm = partial(torch.lstm, has_biases=True, num_layers=1, dropout=0.0, bidirectional=False)
        training = torch.is_grad_enabled()
        activity, hidden, cell = lstm(inputs, first, weights, train=training, batch_first=False)
        return activity, {"hidden": hidden[0], "cell": cell[0]}


class MLPAgent(NetworkModule):
    """The RLModule of `network=mlp`: two tanh layers without memory, under linear policy and value heads."""

    kind = "mlp"

    def run(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        return self.hidden(self.input(inputs).tanh()).tanh(), {}


NETWORKS = {network.kind: network for network in (RecurrentAgent, GRUAgent, LSTMAgent, MLPAgent)}


def is_built_in(module: Any) -> bool:
    """Whether the module is one of these four networks. A user's subclass is not: it may compute something else."""
    return type(module) in NETWORKS.values()
