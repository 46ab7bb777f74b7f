"""`coop analyze`."""

from pathlib import Path

from coop_envs.files import write_json
from coop_envs.nose_poke.catalogue import agent_files
from coop_envs.settings import check_count, check_seed
from coop_studies import folders


def analyze(source: str, out: Path, pair: int, seed: int, resume: bool) -> None:
    agent_files(source)
    settings = {"pair": check_count("--pair", pair, 0, 255)}
    manifest = {
        "command": "analyze",
        "task": "nose-poke",
        "input": source,
        "seed": check_seed(seed),
        "settings": settings,
    }
    with folders.claim(out, manifest, resume):
        from coop_studies.nose_poke.analyze import analyze_agents

        summary = analyze_agents(source, out, pair, seed)
        write_json(out / "summary.json", summary)
    shown = {
        name: "not enough data" if summary[name] is None else f"{summary[name]:.3g}" for name in HEADLINE
    }
    print(", ".join(f"{name} {value}" for name, value in shown.items()))
    print(f"Report: {(out / 'report.html').resolve()}")


HEADLINE = ("correct", "missed", "chance", "index")
