"""The three papers behind the built-in tasks, each as experiments, figures and claims that are judged."""
