"""`coop render`."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from coop_envs.errors import InputError
from coop_envs.files import write_atomically
from coop_envs.runs import Run
from coop_envs.settings import check_seed
from coop_envs.tasks import TASKS, find_task

MAX_FRAMES = 1000


def render(source: str, out: Path, given: dict[str, Any], seed: int) -> None:
    """Each task's `frames` takes a run, or a name of its own, or None for its reference players."""
    kind = out.suffix.lower()
    if kind not in (".gif", ".png"):
        raise InputError(f"--out must end in .gif or .png, not {out.name!r}")
    if out.exists():
        raise InputError(f"{out} already exists. Choose another name")
    subject: Run | str | None
    if (Path(source) / "run.json").exists():
        subject = Run.load(Path(source))
        task = subject.task
    else:
        task, subject = (source, None) if source in TASKS else ("nose-poke", source)
    frames = find_task(task).module("runs", "coop_studies").frames(subject, given, check_seed(seed))
    write_atomically(out, gif(frames) if kind == ".gif" else png(frames[-1]))
    print(f"Wrote {out.resolve()}")


def gif(frames: Sequence[Any], frames_per_second: float = 5) -> bytes:
    images = [Image.fromarray(frame).quantize(64, Image.Quantize.FASTOCTREE) for frame in frames]
    buffer = io.BytesIO()
    duration = 1000 / frames_per_second
    images[0].save(
        buffer, "gif", save_all=True, append_images=images[1:], duration=duration, loop=0, optimize=False
    )
    return buffer.getvalue()


def png(frame: Any) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(frame).save(buffer, "png")
    return buffer.getvalue()
