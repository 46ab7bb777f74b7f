"""Which of PPO's settings cannot affect a run, and why."""

from coop_envs.learning.method_checks import names_used
from coop_envs.learning.plan import Plan

FLOORS = {"lr_floor": "lr", "entropy_floor": "entropy_coeff", "alignment_floor": "alignment_weight"}
"""Maps each floor of the decay schedule to the setting that decays to it."""
SWITCHES = {
    "focal": ("scenario", "co_players"),
    "pool_partner_share": ("pool_partners",),
    "staggered_groups": ("fragment_length",),
    "kl_target": ("kl_coeff",),
    "entropy_floor": ("entropy_coeff",),
    "curiosity_fade": ("curiosity_weight",),
    "curiosity_lr": ("curiosity_weight",),
    "curiosity_batch_size": ("curiosity_weight",),
    "svo_angle": ("svo_weight",),
    "svo_origin": ("svo_weight",),
    "reward_smoothing": ("envy", "guilt", "svo_weight"),
    "alignment_discount": ("alignment_weight",),
    "alignment_floor": ("alignment_weight",),
    "past_self_every": ("past_self_share",),
    "past_selves": ("past_self_share",),
}
"""Maps a setting to those of which at least one must be on for it to act."""


def without_effect(plan: Plan) -> dict[str, str]:
    """Maps each setting that cannot affect the run to the reason, which completes "NAME has no effect ..."."""
    training = plan.training
    reasons = _unused_decay(plan)
    for name, switches in SWITCHES.items():
        if not any(getattr(training, switch) for switch in switches):
            reasons[name] = f"without {' or '.join(switches)}"
    if not training.has_pool:
        reasons["pool_iterations"] = "without pairs or pool_partners"
    if not any(map(plan.is_early, training.stages)):
        reasons["restore_best"] = "without an earlier stage"
    if plan.networks.critic != "central":
        reasons["central_lambda"] = "without critic=central"
    if plan.networks.network == "mlp":
        reasons["max_seq_len"] = reasons["recurrent_penalty"] = "without a recurrent network"
    # To turn off what a recipe has turned on is never a mistake.
    off = dict.fromkeys(FLOORS, 1) | {"recurrent_penalty": 0, "restore_best": False}
    turned_off = {name for name, value in off.items() if getattr(training, name) == value}
    passed_over = turned_off | type(plan.game).model_fields.keys()  # a game may have one of these names
    unused = {name: reason for name, reason in reasons.items() if name not in passed_over}
    return _overridden_by_stages(plan) | unused


def _overridden_by_stages(plan: Plan) -> dict[str, str]:
    """Returns the game's settings that every stage replaces, each with the reason that it has no effect."""
    games = [plan.game_in(stage) for stage in plan.training.stages]
    return {
        name: "here, because each stage that has iterations sets its own"
        for name, value in plan.game
        if all(getattr(game, name) != value for game in games)
    }


def _unused_decay(plan: Plan) -> dict[str, str]:
    """Returns the decay's settings that cannot act, because nothing decays or the run ends too soon, with reasons."""
    training = plan.training
    decays = any(getattr(training, floor) < 1 and getattr(training, value) for floor, value in FLOORS.items())
    if not (decays or "decayed" in names_used(training.method_class)):
        return dict.fromkeys(("lr_hold", "lr_decay"), "without a floor below 1, such as lr_floor")
    lengths = [length for stage, length in training.stages.items() if not plan.is_early(stage)]
    # The decay starts from the full value, so the first iteration after the hold still has it.
    if max(lengths, default=0) > training.lr_hold + 1:
        return {}
    reason = f"in a run that ends before the decay, which begins after lr_hold={training.lr_hold} iterations"
    return dict.fromkeys((*FLOORS, "lr_decay"), f"{reason}. Lower lr_hold, or train for longer")
