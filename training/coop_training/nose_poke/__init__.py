"""PPO with curiosity for the nose-poke task."""
