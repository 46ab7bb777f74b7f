"""From sampled episodes to new weights: advantages, the loss and its descent."""
