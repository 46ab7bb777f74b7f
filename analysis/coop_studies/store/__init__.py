"""Output folders: their manifests (`run.json`), resuming and extending their work, and migrating older ones."""
