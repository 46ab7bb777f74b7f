"""RLlib's learner for PPO. It holds the networks and the optimisers, and hands each iteration to `update.py`."""

import copy
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner
from ray.rllib.core.learner.training_data import TrainingData
from ray.rllib.utils.numpy import convert_to_numpy
from ray.rllib.utils.torch_utils import convert_to_torch_tensor
from torch import Tensor

from coop_training.base import sampling
from coop_training.base.learner import TaskLearner
from coop_training.base.sampling import Purpose
from coop_training.base.threads import Threads
from coop_training.ppo.learning import stock_batches
from coop_training.ppo.learning.critic_steps import critic_loss
from coop_training.ppo.learning.inputs import LossHook, Update, UpdateInputs
from coop_training.ppo.learning.schedules import Clock, coefficients
from coop_training.ppo.learning.sequences import Batch
from coop_training.ppo.learning.update import LossSettings, ppo_loss, update_modules
from coop_training.ppo.networks.central_critic import CentralCritic
from coop_training.ppo.networks.curiosity import Curiosity
from coop_training.ppo.networks.distributions import check_distribution, with_mask
from coop_training.ppo.networks.modules import NetworkModule, initialise_like_torch_rnn
from coop_training.ppo.tape.eligibility import is_untouched, is_worthwhile
from coop_training.ppo.tape.taped_epochs import Epochs, TapeCache, Terms, TracedLoss

LOSS_TERMS = "loss_terms"
"""The entry of a forward pass's outputs in which the loss leaves its terms for the metrics."""


class TaskPPOLearner(TaskLearner, PPOTorchLearner):
    """RLlib's learner for PPO on any task. Modules share nothing, so each learns in a thread of its own."""

    HOOKS = (
        *("build", "get_state", "set_state"),
        *("update", "should_module_be_updated", "compute_loss_for_module"),
    )
    """The methods of RLlib's learner that a subclass may override. Its loop over minibatches is not used."""

    def update(self, *, training_data: TrainingData, timesteps: dict[str, Any], **_: Any) -> dict[str, Any]:
        """Trains every module on an iteration's episodes, and returns the metrics."""
        inputs: UpdateInputs = timesteps["inputs"]
        updates = self.updates(inputs.clock, inputs.reward_scale, inputs.loss_hook)
        with sampling.one_core_per_product():
            if training_data.episodes is None:
                batches = training_data.batch.policy_batches
            else:
                batches = self._batches_from_connectors(updates, training_data)
            update_modules(updates, batches, inputs, self.config, self._threads, self._find_tape)
        self._weights_seq_no += 1
        for update in updates.values():
            stats = (update.critic.stats if update.critic else {}) | update.stats
            stats = {name: float(value) for name, value in stats.items()}
            self.metrics.log_dict(stats, key=update.module_id, window=1)
        return dict(self.metrics.reduce())

    def updates(
        self, clock: Clock, reward_scale: float = 1, loss_hook: LossHook | None = None
    ) -> dict[str, Update]:
        """Gathers what each module needs to learn in this iteration."""
        updates = {}
        for module_id, module in self.module.items():
            config = self.config.get_config_for_module(module_id)
            updates[module_id] = Update(
                module_id=module_id,
                module=module,
                config=config,
                clock=clock,
                coefficients=coefficients(config, clock),
                reward_scale=reward_scale,
                device=self.device,
                is_trained=self.should_module_be_updated(module_id),
                optimizer=self.get_optimizer(module_id, "policy"),
                curiosity=self.curiosity[module_id],
                curiosity_optimizer=self.get_optimizer(module_id, "curiosity"),
                kl_coeff=self.curr_kl_coeffs_per_module[module_id],
                loss_terms=partial(self._loss_terms, module_id, config, loss_hook=loss_hook),
                shuffling=self._stream(Purpose.SHUFFLING, module_id, clock.iteration),
                threads=self._threads,
                has_method_loss=loss_hook is not None,
            )
            if module_id in self.central_critics:
                updates[module_id].critic = replace(
                    updates[module_id],
                    module=self.central_critics[module_id],
                    optimizer=self.get_optimizer(module_id, "central_critic"),
                    loss_terms=partial(critic_loss, self.central_critics[module_id]),
                    has_method_loss=False,
                    stats={},
                )
        return updates

    def _batches_from_connectors(self, updates: dict[str, Update], data: TrainingData) -> dict[str, Batch]:
        """Turns the stock runner's episodes into each module's sequences with advantages."""
        episodes = defaultdict(list)
        for episode in data.episodes:
            for seat in sampling.seats_of(episode):
                episodes[seat.module_id].append(seat)
        self._threads.map(stock_batches.set_rewards, map(updates.get, episodes), episodes.values())
        with sampling.agents_in_order():
            batches = self._make_batch_if_necessary(data).policy_batches
        scale = stock_batches.with_advantage_scaling
        return dict(
            zip(batches, self._threads.map(scale, map(updates.get, batches), batches.values()), strict=True)
        )

    def _find_tape(self, update: Update, epochs: Epochs) -> TracedLoss | None:
        """Returns a network's loss and gradients as compiled code, or None where torch must compute them."""
        module, config = update.module, update.config
        allowed = config.use_tape and config.runner == "batched" and config.precision != "bfloat16"
        on_cpu = self.device.type == "cpu"
        has_ppo_loss = type(self) is TaskPPOLearner and "compute_loss_for_module" not in vars(self)
        has_ppo_loss &= not update.has_method_loss
        if not (allowed and on_cpu and has_ppo_loss and is_untouched(module, update.optimizer)):
            return None
        minibatches_so_far = (update.clock.iteration + 1) * len(epochs.minibatches)
        if not is_worthwhile(module.units, config.minibatch_size, minibatches_so_far):
            return None
        return self._tape_cache.find(module, update.loss_terms, LossSettings.of(config), epochs)

    def _loss_terms(
        self, module_id: str, config: Any, batch: Batch, loss_hook: LossHook | None = None
    ) -> Terms:
        """Runs a module on a minibatch, and returns the loss with the terms that it logs."""
        outputs = with_mask(self.module[module_id].forward_train(batch), batch)
        loss = self.compute_loss_for_module(module_id=module_id, config=config, batch=batch, fwd_out=outputs)
        if loss_hook:
            loss = loss + loss_hook(module_id, self.module[module_id], batch, outputs)
        return {**outputs.get(LOSS_TERMS, {}), "loss": loss}

    def compute_loss_for_module(self, *, module_id: str, config: Any, batch: Batch, fwd_out: Batch) -> Tensor:
        loss, fwd_out[LOSS_TERMS] = ppo_loss(self.module[module_id], batch, fwd_out, LossSettings.of(config))
        return loss

    def build(self) -> None:
        if self._is_built:
            return
        self.curiosity = torch.nn.ModuleDict()
        self.central_critics = torch.nn.ModuleDict()
        self._tape_cache = TapeCache()
        super().build()
        # A user's learner serves all networks, so they take turns, or its state would depend on chance.
        self._threads = Threads(self.config.num_cpus_for_main_process if type(self) is TaskPPOLearner else 1)

    def _make_module(self) -> Any:
        """Builds the modules, each with first weights from a random stream of its own."""
        modules = super()._make_module()
        specs = (self._module_spec or self.config.get_multi_rl_module_spec()).rl_module_specs
        for module_id, spec in specs.items():
            with sampling.seeded_torch(sampling.draw_seed(self._stream(Purpose.WEIGHTS, module_id))):
                seeded = spec.build()
                if isinstance(seeded, NetworkModule) and hasattr(seeded, "reset_parameters"):
                    seeded.reset_parameters()
                if self.config.get_config_for_module(module_id).first_weights == "published":
                    initialise_like_torch_rnn(seeded)
            check_distribution(seeded)
            modules[module_id].load_state_dict(seeded.state_dict())
        return modules

    def configure_optimizers_for_module(self, module_id: str, config: Any) -> None:
        """Builds a module's curiosity network and any central critic, and an Adam for each network."""
        module = self.module[module_id]
        with sampling.seeded_torch(sampling.draw_seed(self._stream(Purpose.CURIOSITY, module_id))):
            curiosity = Curiosity(module.observation_space, module.action_space)
            if config.first_weights == "published":
                curiosity.start_small()
        self.curiosity[module_id] = curiosity
        networks = {"policy": module, "curiosity": curiosity}
        plan = self.config.plan()
        if plan.networks.critic == "central":
            with sampling.seeded_torch(sampling.draw_seed(self._stream(Purpose.CENTRAL_CRITIC, module_id))):
                critic = CentralCritic(plan.state_space, plan.spaces.seats, plan.networks.hidden_size)
            networks["central_critic"] = self.central_critics[module_id] = critic
        for name, network in networks.items():
            params = list(network.to(self.device).parameters())
            adam = torch.optim.Adam(params, fused=True)
            self.register_optimizer(module_id=module_id, optimizer_name=name, optimizer=adam, params=params)

    def get_state(self, components: Any = None, *, not_components: Any = None, **kwargs: Any) -> Batch:
        state = super().get_state(components, not_components=not_components, **kwargs)
        if self._check_component("curiosity", components, not_components):
            state["curiosity"] = convert_to_numpy(self.curiosity.state_dict())
            state["central_critics"] = convert_to_numpy(self.central_critics.state_dict())
            state["kl_coeffs"] = {name: float(c) for name, c in self.curr_kl_coeffs_per_module.items()}
            state = copy.deepcopy(state)  # the arrays are views of live tensors
        return dict(state)

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(copy.deepcopy(state))  # or the optimisers would write into the caller's arrays
        if "curiosity" in state:
            self.curiosity.load_state_dict(convert_to_torch_tensor(state["curiosity"]))
            self.central_critics.load_state_dict(convert_to_torch_tensor(state.get("central_critics", {})))
            self.curr_kl_coeffs_per_module.clear()
            for module_id, coefficient in state["kl_coeffs"].items():
                self.curr_kl_coeffs_per_module[module_id].fill_(coefficient)

    def _stream(self, purpose: Purpose, module_id: str, *indices: int) -> np.random.Generator:
        return sampling.stream(self.config.seed, purpose, *indices, *module_id.encode())
