"""One step of a GRU between its matrix products, and that step's gradient, as single operations of a tape.

As separate elementwise operations, they would pass over the memory a dozen times. A row of `gates` holds the reset
gate, the update gate, the recurrent share of the new state, and the new state, each for all units.
"""

from coop_envs.jit.activations import ONE, sigmoid, tanh
from coop_envs.jit.kernels import inlined
from coop_envs.jit.lanes import Pointer, moved


@inlined
def gru_step(hidden: Pointer, gates: Pointer, drive: Pointer, before: Pointer, units: int) -> None:
    """Computes one row of `hidden`, and completes its `gates`, which begin as the recurrent layer's output."""
    for i in range(2 * units):
        gates[i] = sigmoid(gates[i] + drive[i])
    update, feedback, new = moved(gates, units), moved(gates, 2 * units), moved(gates, 3 * units)
    driven = moved(drive, 2 * units)
    for i in range(units):
        new[i] = tanh(driven[i] + gates[i] * feedback[i])
    for i in range(units):
        hidden[i] = new[i] + update[i] * (before[i] - new[i])


@inlined
def gru_step_backward(
    delta: Pointer, gates: Pointer, before: Pointer, gradient: Pointer, carried: Pointer, units: int
) -> None:
    """Computes one row of `gru_backward`'s result, from the gradients of the step's output and of later steps.

    `carried` holds the latter, and becomes the share of the gradient that passes the update gate to the step before.
    """
    update, feedback, new = moved(gates, units), moved(gates, 2 * units), moved(gates, 3 * units)
    to_reset, to_update, to_new = moved(delta, units), moved(delta, 2 * units), moved(delta, 3 * units)
    # Each loop writes to one place, or LLVM could not rule out overlaps and would not vectorise it.
    for i in range(units):
        carried[i] += gradient[i]
    for i in range(units):
        to_new[i] = carried[i] * (ONE - update[i]) * (ONE - new[i] * new[i])
    for i in range(units):
        to_update[i] = carried[i] * (before[i] - new[i]) * (ONE - update[i]) * update[i]
    for i in range(units):
        delta[i] = to_new[i] * gates[i]
    for i in range(units):
        to_reset[i] = delta[i] * feedback[i] * (ONE - gates[i])
    for i in range(units):
        carried[i] *= update[i]
