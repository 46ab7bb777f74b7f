from tests.helpers import python

LEARN = """
import sys, torch
from coop_training.trials.libraries import without_torch_compiler
with without_torch_compiler():
    torch.use_deterministic_algorithms(True)
    weight = torch.ones(1, requires_grad=True)
    adam = torch.optim.Adam([weight], lr=0.5)
    weight.sum().backward()
    adam.step()
    print(round(weight.item(), 3), torch.are_deterministic_algorithms_enabled())
    print("torch._dynamo.eval_frame" in sys.modules)
    from torch._dynamo.eval_frame import OptimizedModule
print(torch._dynamo.OptimizedModule is OptimizedModule)
"""


def test_an_optimiser_learns_without_torch_s_compiler_which_still_loads_for_any_other_use():
    assert python(LEARN).split() == ["0.5", "True", "False", "True"]
