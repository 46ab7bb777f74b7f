"""The agents behind `coop reproduce nose-poke`, shipped or trained afresh, and what is measured on them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coop_envs.agents.network import Network
from coop_envs.core.files import read_json
from coop_envs.core.settings import MAX_SEED, check_count
from coop_envs.nose_poke import load_agents, pretrained_names
from coop_envs.nose_poke.task import TASK
from coop_envs.running.recipes import resolve
from coop_envs.running.run import Run
from coop_studies.measuring.cross_play import mean_returns
from coop_studies.papers.jiang import pairs
from coop_studies.papers.jiang.claims import Findings
from coop_studies.papers.jiang.runs import add_to_report
from coop_studies.store import extensions
from coop_studies.store.folders import changed_since_study_began
from coop_studies.work.training import complete_runs
from coop_studies.work.workers import Job, JobStore, Workers

PAIRS, HELD_OUT = 10, 4
FRESH_SEED = 1000
"""No reading was chosen on agents of this seed or a higher one. Whoever chooses one on them must raise it."""
TRAINING: dict[str, Any] = {}
POOL: dict[str, Any] = {}
"""TRAINING changes recipe `fast` for every run, and POOL for the pool alone. Only the study's test sets them."""
CONTROLS: dict[str, dict[str, Any]] = {"blind": {"see_partner": False}, "unmotivated": {"unmotivated": True}}
FIRST_STAGE = {"condition": "independent"}


@dataclass(frozen=True)
class StudyAgents:
    """The agents that the study analyses."""

    sources: dict[str, list[str]]
    """The folder or shipped name of each pair, by group."""
    pool: list[Network]
    strangers: list[Network]
    """The agents that the pool never met."""
    runs: list[Path] = field(default_factory=list)
    first_seed: int = 0

    @property
    def fresh(self) -> bool:
        """Whether no reading of the paper was chosen on these agents, so that they can test every claim."""
        return self.first_seed >= FRESH_SEED


def shipped() -> StudyAgents:
    """Returns the pretrained agents that come with the package."""

    def named(prefix: str) -> list[str]:
        return [name for name in pretrained_names() if name.removeprefix(prefix).isdecimal()]

    final = named("pair_")
    sources = {"cooperative": final, "independent": [f"{name}_independent" for name in final]}
    sources |= {control: named(f"{control}_") for control in CONTROLS}
    pool = [agent for name in named("pool_") for agent in load_agents(name)]
    strangers = [agent for name in final for agent in load_agents(name)]
    return StudyAgents(sources, pool, strangers)


def first_training_seed(out: Path, seed: int) -> int:
    """Returns the first pair's seed. A study that has begun keeps it, and release 0.1.0 counted from 0."""
    if (first_run := out / "runs/cooperative_0/run.json").exists():
        return int(read_json(first_run)["seed"])
    return FRESH_SEED + check_count("seed", seed, 0, MAX_SEED - FRESH_SEED - PAIRS)


def trained(out: Path, seed: int, workers: Workers) -> StudyAgents:
    """Trains the pairs of every group, and then a pool of the cooperative ones, in `out/runs`."""
    out = extensions.home(out)
    first_seed = first_training_seed(out, seed)
    begun = changed_since_study_began(out, "nose-poke")

    def run(name: str, run_seed: int, **settings: Any) -> Run:
        flat = resolve("nose-poke", {**begun, **TRAINING, **settings}).flat()
        return Run(TASK, "fast", flat, run_seed, out.resolve() / "runs" / name)

    groups = {
        group: [run(f"{group}_{pair}", first_seed + pair, **settings) for pair in range(PAIRS)]
        for group, settings in {"cooperative": {}, **CONTROLS}.items()
    }
    all_runs = [run for runs in groups.values() for run in runs]
    complete_runs(all_runs, out, workers.address, workers=workers.count, add_to_report=add_to_report)
    folders = [run.folder for run in groups["cooperative"]]
    stages = {"independent_iterations": None, "cooperative_iterations": None}
    pool = run("pool", first_seed, pool_from=folders, held_out_pairs=HELD_OUT, **stages, **POOL)
    complete_runs([pool], out, workers.address, add_to_report=add_to_report)
    sources = {group: [str(run.folder) for run in runs] for group, runs in groups.items()}
    for group, runs in groups.items():
        name = "independent" if group == "cooperative" else f"{group}_independent"
        sources[name] = [str(run.folder / "agents" / "independent") for run in runs]
    agents = load_agents(pool.folder)
    return StudyAgents(sources, agents[: -2 * HELD_OUT], agents[-2 * HELD_OUT :], folders, first_seed)


def measured(agents: StudyAgents, out: Path, seed: int, workers: Workers) -> Findings:
    """Analyses every pair, plays the agents with strangers, and returns what the claims are judged on."""
    count = len(agents.sources["cooperative"])
    jobs = {"untrained": [Job(pairs.untrained_job, {"seed": seed + n}) for n in range(count)]}
    for group, sources in agents.sources.items():
        jobs[group] = [pair_job(group, source, seed + n) for n, source in enumerate(sources)]
    store = JobStore(out)
    store.complete([job for in_group in jobs.values() for job in in_group], workers, "Analysing the agents")
    cooperative = [agent for source in agents.sources["cooperative"] for agent in load_agents(source)]
    pool = mean_returns(TASK, agents.pool, agents.strangers, seed)
    return Findings(
        {group: [store[job] for job in jobs[group]] for group in jobs},
        mean_returns(TASK, cooperative, cooperative, seed),
        pool.reshape(len(agents.pool) // 2, -1).mean(axis=1),
    )


def pair_job(group: str, source: str, seed: int) -> Job:
    """Returns the job that analyses one pair in its group's game. Of a control, it only measures performance."""
    game = CONTROLS.get(group.split("_")[0], {}) | (FIRST_STAGE if "independent" in group else {})
    arguments = {"source": source, "game": game, "seed": seed}
    # A kept result must come from these analyses of these very weights.
    contents = {"revision": pairs.REVISION, "agents": [a.identity for a in load_agents(source)]}
    if group in ("cooperative", "independent"):
        return Job(pairs.pair_job, arguments, cost=10, depends_on=contents)
    return Job(pairs.performance_job, arguments, depends_on=contents)
