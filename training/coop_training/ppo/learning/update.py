"""One update of PPO, from top to bottom.

1. The rewards are scaled, and get their curiosity bonus. A method's hook has already changed them in sampling.
2. Advantages follow from them and the critics' values, and a method's hook may change those.
3. The steps are dealt into epochs of minibatches.
4. Each minibatch has a loss, to which a method may add.
5. Its gradients are clipped, and Adam takes a step.
6. The KL coefficient adapts.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
import torch
import tree
from ray.rllib.core.columns import Columns
from ray.rllib.utils.numpy import convert_to_numpy
from ray.rllib.utils.torch_utils import convert_to_torch_tensor
from torch import Tensor

from coop_envs.core.arrays import Array
from coop_training.base.threads import Threads
from coop_training.ppo.learning import sequences
from coop_training.ppo.learning.critic_steps import CriticSteps
from coop_training.ppo.learning.inputs import Update, UpdateInputs
from coop_training.ppo.learning.sequences import PLACES, Batch
from coop_training.ppo.networks.curiosity import FORWARD_WEIGHT, INVERSE_WEIGHT
from coop_training.ppo.networks.distributions import distribution_of
from coop_training.ppo.networks.modules import NetworkModule
from coop_training.ppo.tape.taped_epochs import Epochs, Terms, TracedLoss, descend_on_tape

TERM_WEIGHTS = "term_weights"
"""The entry of a minibatch that holds the weights of the loss's four terms."""


def update_modules(
    updates: dict[str, Update],
    batches: dict[str, Batch],
    inputs: UpdateInputs,
    config: Any,
    threads: Threads,
    find_tape: Callable[[Update, Epochs], TracedLoss | None],
) -> None:
    """Trains each module on its batch, side by side. Both dictionaries are keyed by the modules' names.

    `find_tape` returns a network's loss and gradients as compiled code, or None where torch must compute them.
    """
    chosen = [updates[name] for name in batches]
    critics = [CriticSteps.of(update, inputs) if update.critic else None for update in chosen]
    steps = list(batches.values())
    if config.runner == "batched":  # the stock runner's batches have their advantages from RLlib's connectors
        steps = threads.map(with_advantages, chosen, steps, critics)
    if inputs.advantage_hook:
        apply_advantage_hook(inputs, config, steps)
    learners, epochs = [], []
    for update, batch, critic in zip(chosen, steps, critics, strict=True):
        if update.is_trained:
            learners.append(update)
            epochs.append(deal_epochs(update, batch))
            if critic:
                learners.append(critic.update)
                epochs.append(critic.deal_epochs(len(epochs[-1].minibatches) // update.config.num_epochs))
    tapes = list(map(find_tape, learners, epochs))
    if inputs.loss_hook:
        # One method serves all networks, so they take turns, or its state would depend on chance.
        threads.map(list, [map(learn, learners, epochs, tapes)])
    else:
        threads.map(learn, learners, epochs, tapes)


def with_advantages(update: Update, columns: Batch, critic: CriticSteps | None = None) -> Batch:
    """Turns a module's columns, indexed [episode, step], into sequences with advantages and value targets.

    With a central critic, a step's value is that critic's plus the module's own, which learns what the critic misses.
    """
    config = update.config
    columns = dict(columns)
    rewards = columns.pop(Columns.REWARDS) * update.reward_scale
    terminal = columns.pop(Columns.TERMINATEDS)
    sampled_values = columns.pop(Columns.VF_PREDS, None)
    played = columns[Columns.LOSS_MASK]
    episodes = convert_to_torch_tensor(columns, update.device)

    if update.coefficients.curiosity:
        mask = episodes[Columns.LOSS_MASK]
        before = tree.map_structure(lambda seen: seen[:, :-1][mask], episodes[Columns.OBS])
        after = tree.map_structure(lambda seen: seen[:, 1:][mask], episodes[Columns.OBS])
        rewards[played] += curiosity_bonus(update, before, episodes[Columns.ACTIONS][mask], after)

    batch = sequences.cut(episodes, update.module)
    if sampled_values is None:
        own_values = critic_values(update, batch).reshape(len(rewards), -1)
    else:
        own_values = sequences.padded(sampled_values, batch[Columns.LOSS_MASK].numel() // len(rewards))
    values = own_values + critic.values(own_values.shape[1]) if critic else own_values
    advantages = gae(rewards, values, played, terminal, config.gamma, config.lambda_)
    if critic:
        surprises = gae(rewards, values, played, terminal, config.gamma, config.central_lambda)
        critic.set_targets(values + surprises, played)
    sequences.set_column(batch, Columns.VALUE_TARGETS, advantages + own_values)
    sequences.set_column(batch, Columns.ADVANTAGES, centred(advantages, played, config.advantage_scaling))
    return batch


def curiosity_bonus(update: Update, observations: Any, actions: Tensor, following: Any) -> Array:
    """Returns each step's bonus, and trains the curiosity module on each step only after it has scored it."""
    optimizer = update.curiosity_optimizer
    _set_learning_rate(optimizer, update.config.curiosity_lr)
    surprises, inverse_losses = [], []
    size = update.config.curiosity_batch_size
    for start in range(0, len(actions), size):
        steps = tree.map_structure(itemgetter(slice(start, start + size)), (observations, actions, following))
        with update.autocast():
            surprise, inverse_loss = update.curiosity(*steps)
        optimizer.zero_grad()
        (FORWARD_WEIGHT * surprise.mean() + INVERSE_WEIGHT * inverse_loss).backward()
        optimizer.step()
        surprises.append(surprise.detach())
        inverse_losses.append(inverse_loss.item())
    errors = torch.cat(surprises).cpu().numpy()
    update.stats.update(
        curiosity_bonus=update.coefficients.curiosity * errors.mean(),
        forward_loss=errors.mean(),
        inverse_loss=np.mean(inverse_losses),
    )
    return np.asarray(update.coefficients.curiosity * errors)


def critic_values(update: Update, batch: Batch) -> Array:
    with torch.no_grad(), update.autocast():
        return np.asarray(update.module.compute_values(batch).float().cpu().numpy())


def gae(rewards: Array, values: Array, played: Array, terminal: Array, gamma: float, lambda_: float) -> Array:
    """Returns generalised advantage estimates. All arrays are indexed [episode, step], and `values` have more steps.

    No value follows a `terminal` step. After a truncated episode's last, the next value stands for the rest.
    """
    steps = rewards.shape[1]
    advantages = np.zeros_like(values)
    next_values = np.where(terminal, 0, values[:, 1 : steps + 1])
    advantages[:, :steps] = np.where(played, rewards + gamma * next_values - values[:, :steps], 0)
    for step in reversed(range(steps - 1)):
        advantages[:, step] += gamma * lambda_ * advantages[:, step + 1]
    return advantages


def centred(advantages: Array, played: Array, scaling: str) -> Array:
    """Subtracts the mean of the steps that were played. To "standardise" also divides by their deviation."""
    counted = advantages[:, : played.shape[1]]
    counted = counted if played.all() else counted[played]
    deviation = max(1e-4, counted.std()) if scaling == "standardise" else 1
    return np.asarray((advantages - counted.mean()) / deviation)


def apply_advantage_hook(inputs: UpdateInputs, config: Any, batches: list[Batch]) -> None:
    """Gathers all advantages into one array [episode, step, seat], and puts the hook's result into the batches.

    Players without a critic, and steps after an episode's end, have 0 in that array.
    """
    assert inputs.advantage_hook
    all_seats = np.zeros(inputs.shape)
    if past := inputs.past:
        played = past[Columns.LOSS_MASK]
        rewards = past[Columns.REWARDS] * inputs.reward_scale
        columns = (rewards, past[Columns.VF_PREDS], played, past[Columns.TERMINATEDS])
        advantages = centred(gae(*columns, config.gamma, config.lambda_), played, config.advantage_scaling)
        all_seats.flat[past[PLACES][played]] = advantages[:, : played.shape[1]][played]
    by_module = [
        convert_to_numpy([batch[name] for name in (PLACES, Columns.LOSS_MASK, Columns.ADVANTAGES)])
        for batch in batches
    ]
    for places, played, advantages in by_module:
        all_seats.flat[places[played]] = advantages[played]
    changed = inputs.advantage_hook(all_seats).ravel()
    for batch, (places, played, _) in zip(batches, by_module, strict=True):
        sequences.set_column(batch, Columns.ADVANTAGES, changed[np.where(played, places, 0)])


def deal_epochs(update: Update, batch: Batch) -> Epochs:
    """Returns the batch with this iteration's minibatches, and with the weights of the loss's terms."""
    config = update.config
    kl_coeff = float(update.kl_coeff) if config.use_kl_loss else 0.0
    weights = term_weights(config, update.coefficients.entropy, kl_coeff).to(update.device)
    mask = batch[Columns.LOSS_MASK]
    played = mask.view(len(mask), -1).cpu().numpy()
    count = math.ceil(np.count_nonzero(played) / config.minibatch_size)
    dealt = sequences.minibatches(played, count, config, update.shuffling)
    return Epochs(batch, {TERM_WEIGHTS: weights}, dealt, played)


def term_weights(config: Any, entropy_coeff: float, kl_coeff: float) -> Tensor:
    """Returns the weights of the policy loss, the value loss, the entropy and the KL divergence, in that order."""
    return torch.tensor([1, config.vf_loss_coeff, -entropy_coeff, kl_coeff], dtype=torch.float32)


class LossSettings(NamedTuple):
    """The settings that the loss reads. A tape holds them as constants, so other values need another tape."""

    clip_param: float
    vf_clip_param: float
    recurrent_penalty: float

    @classmethod
    def of(cls, config: Any) -> Self:
        return cls(*(getattr(config, name) for name in cls._fields))


def ppo_loss(module: Any, batch: Batch, outputs: Batch, settings: LossSettings) -> tuple[Tensor, Terms]:
    """Returns a minibatch's loss, and the mean of each term. It is RLlib's, plus the recurrent weights' norm."""
    distribution = distribution_of(module)
    policy = distribution(outputs[Columns.ACTION_DIST_INPUTS])
    old_policy = distribution(batch[Columns.ACTION_DIST_INPUTS])
    mask = batch[Columns.LOSS_MASK]
    log_ratio = policy.log_prob(batch[Columns.ACTIONS]) - batch[Columns.ACTION_LOGP]
    ratio = (log_ratio * mask).exp()  # in padding, a narrow Gaussian's would overflow
    clipped = ratio.clamp(1 - settings.clip_param, 1 + settings.clip_param)
    advantages = batch[Columns.ADVANTAGES]
    values = module.compute_values(batch, embeddings=outputs.get(Columns.EMBEDDINGS))
    terms = {
        "policy_loss": -torch.min(ratio * advantages, clipped * advantages),
        "vf_loss": (values - batch[Columns.VALUE_TARGETS]).square().clamp(max=settings.vf_clip_param),
        "entropy": policy.entropy(),
        "kl": old_policy.kl(policy),
    }
    means = (torch.stack(list(terms.values())) * mask).flatten(1).sum(1) / mask.sum()
    loss = (means * batch[TERM_WEIGHTS]).sum()
    logged = dict(zip(terms, means.detach(), strict=True))
    if isinstance(module, NetworkModule) and module.is_stateful():
        norm = _SumOfSquares.apply(module.recurrent.weight).add(1e-24).sqrt()  # type: ignore[no-untyped-call]
        logged["recurrent_norm"] = norm.detach()
        loss = loss + settings.recurrent_penalty * norm
    return loss, logged


class _SumOfSquares(torch.autograd.Function):
    """The sum of a matrix's squares, for whose gradient autograd would make four passes over the matrix."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor) -> Tensor:
        ctx.save_for_backward(weight)
        return weight.square().sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.mul(ctx.saved_tensors[0], 2 * gradient)


def learn(update: Update, epochs: Epochs, tape: TracedLoss | None) -> None:
    """Descends the loss of each minibatch in turn, logs its terms, and adapts the KL coefficient."""
    config = update.config
    _set_learning_rate(update.optimizer, update.coefficients.lr)
    if tape:  # the same steps as in torch, as compiled code
        terms = descend_on_tape(
            tape, epochs, update.module, update.optimizer, config.grad_clip, update.threads
        )
    else:
        terms = descend_in_torch(update, epochs)
    last_loss = terms.pop("loss")[-1]
    if not all(tensor.isfinite().all() for tensor in (last_loss, *update.module.parameters())):
        iteration = update.clock.iteration + 1
        raise FloatingPointError(
            f"{update.module_id}'s loss or weights turned NaN or infinite in iteration {iteration}"
        )
    update.stats.update({name: values[-1] for name, values in terms.items()}, on_tape=bool(tape))
    if config.kl_measure == "mean" and "kl" in terms:
        update.stats["kl"] = terms["kl"].mean()
    if config.use_kl_loss and config.kl_coeff and "kl" in terms:
        adapt_kl_coeff(update)


def descend_in_torch(update: Update, epochs: Epochs) -> Terms:
    """Takes one step of Adam for each minibatch. Returns the loss and its terms, each indexed [minibatch]."""
    module, grad_clip = update.module, update.config.grad_clip
    logged = defaultdict(list)
    for rows in epochs.minibatches:
        minibatch = sequences.select(epochs.steps, torch.from_numpy(rows).to(update.device)) | epochs.shared
        with update.autocast():
            terms = update.loss_terms(minibatch)
        module.zero_grad()
        torch.autograd.backward(terms["loss"])
        if grad_clip is not None:
            torch.nn.utils.clip_grad_norm_(module.parameters(), grad_clip, foreach=True)
        update.optimizer.step()
        for name, value in terms.items():
            logged[name].append(value.detach())
    return {name: torch.stack(values) for name, values in logged.items()}


def adapt_kl_coeff(update: Update) -> None:
    """Raises the KL penalty where the policy moved far more than `kl_target`, and lowers it where far less."""
    if update.stats["kl"] > 2 * update.config.kl_target:
        update.kl_coeff *= 1.5
    elif update.stats["kl"] < update.config.kl_target / 2:
        update.kl_coeff *= 0.5
    update.stats["kl_coeff"] = update.kl_coeff


def _set_learning_rate(optimizer: torch.optim.Optimizer, learning_rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = learning_rate
