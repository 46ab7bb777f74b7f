"""What a task declares, such as its scenarios and stages, and the registry that finds a task by name."""
