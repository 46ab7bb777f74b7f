"""PPO's settings and methods. They need no torch, so that a mistake is refused quickly."""
