"""The files in `jobs/`, each of which holds the result of one finished piece of a command's work."""

import hashlib
import json
from pathlib import Path
from typing import Any


def job_name(function_name: str, arguments: dict[str, Any]) -> str:
    """Returns the digest of a call, under which its result is stored."""
    text = json.dumps([function_name, arguments], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def job_path(out: Path, name: str) -> Path:
    return out / "jobs" / f"{name}.safetensors"
