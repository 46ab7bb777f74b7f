"""The batched game that every task implements, its checks, and the players who sit in its seats."""
