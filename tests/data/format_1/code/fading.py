from pydantic import Field

import coop_envs


class Fading(coop_envs.Method):
    """Agents learn from the mean reward at first, and from their own in the end."""

    fade: int = Field(20, ge=1, description="Iterations until the agents are selfish")

    def setup(self):
        self.batches = 0

    def rewards(self, batch):
        weight = max(0.0, 1 - self.batches / self.fade)
        self.batches += 1
        self.log("weight", weight)
        return (1 - weight) * batch.rewards + weight * batch.rewards.mean(-1, keepdims=True)
