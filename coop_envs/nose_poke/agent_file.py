"""Agent files: a network's tensors in the safetensors format."""

from pathlib import Path

from coop_envs.errors import InputError
from coop_envs.files import read_tensors, write_tensors
from coop_envs.nose_poke.network import Network


def save_agent(network: Network, path: str | Path) -> None:
    write_tensors(
        Path(path), network.weights, {**network.notes, "rows": network.rows, "columns": network.columns}
    )


def load_agent(path: str | Path) -> Network:
    weights, notes = read_tensors(Path(path))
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
