"""Agent files: a network's tensors in the safetensors format, which cannot hold code."""

from pathlib import Path

import safetensors
import safetensors.numpy

from coop_envs.errors import InputError
from coop_envs.files import FORMAT_VERSION, check_version, write_atomically
from coop_envs.nose_poke.network import Network


def save_agent(network: Network, path: str | Path) -> None:
    own = {"format_version": FORMAT_VERSION, "rows": network.rows, "columns": network.columns}
    metadata = {name: str(value) for name, value in {**network.notes, **own}.items()}
    write_atomically(Path(path), safetensors.numpy.save(network.weights, metadata))


def load_agent(path: str | Path) -> Network:
    path = Path(path)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            notes = dict(file.metadata() or {})
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path} is truncated, or is not an agent file ({error})") from None
    except OSError as error:
        raise InputError(f"cannot read the agent file {path}: {error}") from None
    check_version(path, notes.pop("format_version", None))
    rows, columns = notes.pop("rows", ""), notes.pop("columns", "")
    if not (rows.isdecimal() and columns.isdecimal()):
        raise InputError(f"{path} does not give the grid's rows and columns in its metadata")
    try:
        return Network(weights, int(rows), int(columns), notes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def load_agents(folder: Path) -> list[Network]:
    """`agent_0.safetensors`, `agent_1.safetensors` and so on, in order."""
    count = len(list(folder.glob("agent_*.safetensors")))
    if not count:
        raise InputError(f"{folder} holds no agent files")
    return [load_agent(folder / f"agent_{index}.safetensors") for index in range(count)]
