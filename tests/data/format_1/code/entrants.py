import coop_training


def cooperating(chance):
    return lambda observation, state, rng: (int(rng.random() < chance), state)


POLICIES = [cooperating(0.8), cooperating(0.9)]
CONFIG = coop_training.task_config("matrix-game").training(shuffle_batch_per_epoch=False)
