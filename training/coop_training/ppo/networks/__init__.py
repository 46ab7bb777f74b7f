"""The torch networks that learn, and any RLModule as a player."""
