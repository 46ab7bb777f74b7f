"""Trained agents without torch: their networks and files, and how any policy becomes a player."""
