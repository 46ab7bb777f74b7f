"""One update of PPO: each module's batch is prepared, and then learned from in epochs of minibatches."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner
from ray.rllib.core.columns import Columns
from ray.rllib.core.learner.training_data import TrainingData
from ray.rllib.utils.numpy import convert_to_numpy
from ray.rllib.utils.torch_utils import convert_to_torch_tensor
from torch import Tensor

from coop_training.base.learner import TaskLearner
from coop_training.base.sampling import (
    Purpose,
    agents_in_order,
    draw_seed,
    one_core_per_product,
    seats_of,
    seeded_torch,
    stream,
)
from coop_training.ppo.learning import preparation, sequences
from coop_training.ppo.learning.loss import (
    TERM_WEIGHTS,
    LossSettings,
    check_distribution,
    ppo_loss,
    term_weights,
)
from coop_training.ppo.learning.schedules import Clock, coefficients
from coop_training.ppo.learning.sequences import Batch
from coop_training.ppo.learning.update import Update, UpdateInputs
from coop_training.ppo.networks.curiosity import Curiosity
from coop_training.ppo.networks.modules import Agent, start_as_torch_s_rnn
from coop_training.ppo.tape.taped_epochs import Epochs, Recorder, Recording, Terms, is_worthwhile, replay
from coop_training.ppo.tape.untouched import is_untouched

Result = TypeVar("Result")
LOSS_TERMS = "loss_terms"
"""In a forward pass's outputs, where the loss leaves its terms for the metrics."""


class TaskPPOLearner(TaskLearner, PPOTorchLearner):
    """Modules share nothing, so each learns in a thread of its own.

    A thread's products use one core, so the numbers do not depend on how many cores there are.
    """

    HOOKS = (
        "build",
        "compute_loss_for_module",
        "get_state",
        "set_state",
        "should_module_be_updated",
        "update",
    )
    """The methods of RLlib's learner that a subclass may override. Its loop over minibatches is not used."""

    def update(self, *, training_data: TrainingData, timesteps: dict[str, Any], **_: Any) -> dict[str, Any]:
        inputs: UpdateInputs = timesteps["inputs"]
        updates = self.updates(inputs.clock, inputs.reward_scale)
        if training_data.episodes is None:
            episodes = training_data.batch.policy_batches
            batches = self._each(
                updates, episodes, lambda own: preparation.from_columns(own, episodes[own.module_id])
            )
        else:
            batches = self._prepare_with_connectors(updates, training_data)
        if inputs.advantage_hook:
            preparation.apply_advantage_hook(inputs, self.config, updates, batches)
        self._learn(updates, {name: batches[name] for name in filter(self.should_module_be_updated, batches)})
        self._weights_seq_no += 1
        for update in updates.values():
            stats = {name: float(value) for name, value in update.stats.items()}
            self.metrics.log_dict(stats, key=update.module_id, window=1)
        return dict(self.metrics.reduce())

    def updates(self, clock: Clock, reward_scale: float = 1) -> dict[str, Update]:
        updates = {}
        for module_id, module in self.module.items():
            config = self.config.get_config_for_module(module_id)
            updates[module_id] = Update(
                module_id,
                module,
                config,
                clock,
                coefficients(config, clock),
                reward_scale,
                self.device,
                self.curiosity[module_id],
                self.get_optimizer(module_id, "curiosity"),
            )
        return updates

    def _prepare_with_connectors(self, updates: dict[str, Update], data: TrainingData) -> dict[str, Batch]:
        """From the stock runner's episodes to sequences with advantages, through RLlib's own connectors."""
        own = defaultdict(list)
        for episode in data.episodes:
            for seat in seats_of(episode):
                own[seat.module_id].append(seat)
        self._each(updates, own, lambda update: preparation.set_rewards(update, own[update.module_id]))
        with one_core_per_product(), agents_in_order():
            batches = self._make_batch_if_necessary(data).policy_batches
        return self._each(
            updates, batches, lambda own: preparation.rescaled(own, dict(batches[own.module_id]))
        )

    def _learn(self, updates: dict[str, Update], batches: dict[str, Batch]) -> None:
        epochs = {module_id: self._epochs(updates[module_id], batch) for module_id, batch in batches.items()}
        with one_core_per_product():
            recordings = {name: self._recordings(updates[name], own) for name, own in epochs.items()}
        self._each(
            updates, epochs, lambda own: self._descend(own, epochs[own.module_id], recordings[own.module_id])
        )

    def _epochs(self, update: Update, batch: Batch) -> Epochs:
        module_id, config = update.module_id, update.config
        kl_coeff = float(self.curr_kl_coeffs_per_module[module_id]) if config.use_kl_loss else 0.0
        weights = term_weights(config, update.coefficients.entropy, kl_coeff).to(self.device)
        rng = self._stream(Purpose.SHUFFLING, module_id, update.clock.iteration)
        return Epochs(batch, weights, sequences.minibatches(batch[Columns.LOSS_MASK], config, rng))

    def _recordings(self, update: Update, epochs: Epochs) -> dict[int, Recording] | None:
        """None where torch must do the work."""
        module, config = update.module, update.config
        usual = config.runner == "batched" and self.device.type == "cpu" and config.precision != "bfloat16"
        own_loss = type(self) is TaskPPOLearner and "compute_loss_for_module" not in vars(self)
        if not (usual and own_loss and is_untouched(module, self.get_optimizer(update.module_id, "policy"))):
            return None
        so_far = (update.clock.iteration + 1) * len(epochs.minibatches)
        if not is_worthwhile(module.units, config.minibatch_size, so_far):
            return None
        kind = (type(module), LossSettings.of(config))
        return self._recorder.recordings(kind, module, partial(self._terms, update), epochs)

    def _terms(self, update: Update, minibatch: Batch) -> Terms:
        outputs = update.module.forward_train(minibatch)
        loss = self.compute_loss_for_module(
            module_id=update.module_id, config=update.config, batch=minibatch, fwd_out=outputs
        )
        return {**outputs.get(LOSS_TERMS, {}), "loss": loss}

    def _descend(self, update: Update, epochs: Epochs, recordings: dict[int, Recording] | None) -> None:
        module_id, config = update.module_id, update.config
        optimizer = self.get_optimizer(module_id, "policy")
        self._set_optimizer_lr(optimizer, update.coefficients.lr)
        if recordings:
            terms = replay(recordings, epochs, optimizer, config.grad_clip)
        else:
            terms = self._descend_in_torch(update, epochs, optimizer)
        last_loss = terms.pop("loss")[-1]
        if not all(tensor.isfinite().all() for tensor in (last_loss, *update.module.parameters())):
            iteration = update.clock.iteration + 1
            raise FloatingPointError(
                f"{module_id}'s loss or weights turned NaN or infinite in iteration {iteration}"
            )
        update.stats.update({name: values[-1] for name, values in terms.items()})
        if config.kl_measure == "mean" and "kl" in terms:
            update.stats["kl"] = terms["kl"].mean()
        if config.use_kl_loss and config.kl_coeff and "kl" in terms:
            self._adapt_kl_coeff(update)

    def _descend_in_torch(self, update: Update, epochs: Epochs, optimizer: torch.optim.Optimizer) -> Terms:
        """The terms are indexed [minibatch]."""
        logged = defaultdict(list)
        for rows in epochs.minibatches:
            minibatch = sequences.select(epochs.steps, torch.from_numpy(rows).to(self.device))
            minibatch[TERM_WEIGHTS] = epochs.term_weights
            with update.precision():
                terms = self._terms(update, minibatch)
            update.module.zero_grad()
            torch.autograd.backward(terms["loss"])
            if update.config.grad_clip is not None:
                torch.nn.utils.clip_grad_norm_(
                    update.module.parameters(), update.config.grad_clip, foreach=True
                )
            optimizer.step()
            for name, value in terms.items():
                logged[name].append(value.detach())
        return {name: torch.stack(values) for name, values in logged.items()}

    def compute_loss_for_module(self, *, module_id: str, config: Any, batch: Batch, fwd_out: Batch) -> Tensor:
        loss, fwd_out[LOSS_TERMS] = ppo_loss(self.module[module_id], batch, fwd_out, LossSettings.of(config))
        return loss

    def _adapt_kl_coeff(self, update: Update) -> None:
        coefficient = self.curr_kl_coeffs_per_module[update.module_id]
        if update.stats["kl"] > 2 * update.config.kl_target:
            coefficient *= 1.5
        elif update.stats["kl"] < update.config.kl_target / 2:
            coefficient *= 0.5
        update.stats["kl_coeff"] = coefficient

    def build(self) -> None:
        if self._is_built:
            return
        self.curiosity = torch.nn.ModuleDict()
        self._recorder = Recorder()
        super().build()
        self._threads = ThreadPoolExecutor(self.config.num_cpus_for_main_process, initializer=_prepare_thread)

    def _make_module(self) -> Any:
        """Each module's first weights are its own class's, drawn from a stream of its own."""
        modules = super()._make_module()
        specs = (self._module_spec or self.config.get_multi_rl_module_spec()).rl_module_specs
        for module_id, spec in specs.items():
            with seeded_torch(draw_seed(self._stream(Purpose.WEIGHTS, module_id))):
                seeded = spec.build()
                if isinstance(seeded, Agent) and hasattr(seeded, "reset_parameters"):
                    seeded.reset_parameters()
                if self.config.get_config_for_module(module_id).first_weights == "published":
                    start_as_torch_s_rnn(seeded)
            check_distribution(seeded)
            modules[module_id].load_state_dict(seeded.state_dict())
        return modules

    def configure_optimizers_for_module(self, module_id: str, config: Any) -> None:
        module = self.module[module_id]
        with seeded_torch(draw_seed(self._stream(Purpose.CURIOSITY, module_id))):
            curiosity = Curiosity(module.observation_space, module.action_space)
            if config.first_weights == "published":
                curiosity.start_small()
        self.curiosity[module_id] = curiosity
        for name, network in (("policy", module), ("curiosity", curiosity)):
            parameters = list(network.to(self.device).parameters())
            optimizer = torch.optim.Adam(parameters, fused=True)
            self.register_optimizer(
                module_id=module_id, optimizer_name=name, optimizer=optimizer, params=parameters
            )

    def get_state(self, components: Any = None, *, not_components: Any = None, **kwargs: Any) -> Batch:
        state = super().get_state(components, not_components=not_components, **kwargs)
        if self._check_component("curiosity", components, not_components):
            state["curiosity"] = convert_to_numpy(self.curiosity.state_dict())
            state["kl_coeffs"] = {name: float(c) for name, c in self.curr_kl_coeffs_per_module.items()}
            state = copy.deepcopy(state)  # the arrays are views of live tensors
        return dict(state)

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(copy.deepcopy(state))  # or the optimisers would write into the caller's arrays
        if "curiosity" in state:
            self.curiosity.load_state_dict(convert_to_torch_tensor(state["curiosity"]))
            self.curr_kl_coeffs_per_module.clear()
            for module_id, coefficient in state["kl_coeffs"].items():
                self.curr_kl_coeffs_per_module[module_id].fill_(coefficient)

    def _each(
        self, updates: dict[str, Update], module_ids: Iterable[str], job: Callable[[Update], Result]
    ) -> dict[str, Result]:
        """Runs a job for each of these modules, side by side."""
        chosen = list(module_ids)
        with one_core_per_product():
            results = self._threads.map(job, (updates[module_id] for module_id in chosen))
            return dict(zip(chosen, results, strict=True))

    def _stream(self, purpose: Purpose, module_id: str, *indices: int) -> np.random.Generator:
        return stream(self.config.seed, purpose, *indices, *module_id.encode())


def _prepare_thread() -> None:
    torch.set_num_threads(1)  # or a new thread's first products would use every core, and round differently
    torch.set_flush_denormal(True)  # the penalty drives weights towards denormals, which are slow
