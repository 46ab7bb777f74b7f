"""What Harvest and Cleanup share: maps, rules, pictures and scripted players. It is no task of its own."""
