"""The `coop` command. Each command imports what it needs, so that help and refusals come at once."""

import contextlib
import gc
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import coop_studies
from coop_studies.cli import terminal
from coop_studies.work import signals

app = typer.Typer(
    help="Environments, training and analyses for studying how cooperation is learned.",
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _option(placeholder: str, meaning: str, **limits: Any) -> Any:
    return typer.Option(metavar=placeholder, help=meaning, **limits)


def _argument(placeholder: str, meaning: str) -> Any:
    return typer.Argument(metavar=placeholder, help=meaning)


Task = Annotated[str, _argument("TASK", "A task that `coop list` names, or FILE.py:NAME.")]
TaskOption = Annotated[
    str | None,
    typer.Option(
        "--task", metavar="TASK", help="A task's name or FILE.py:NAME; the agents' own task if not given."
    ),
]
Out = Annotated[Path, _option("DIR", "A new folder for the results.")]
Seed = Annotated[int | None, _option("N", "The first seed; 0 if not given.")]
OneSeed = Annotated[int, _option("N", "The seed of all random draws.")]
Seeds = Annotated[int | None, _option("K", "How many seeds to run; 1 if not given.")]
Recipe = Annotated[
    str | None, _option("NAME", "The named set of settings to start from; the task's default if not given.")
]
Sets = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting.")]
Config = Annotated[Path | None, _option("FILE", "A TOML file of settings, which --set overrides.")]
Resume = Annotated[bool, typer.Option("--resume", help="Continue or extend the work in --out.")]
Workers = Annotated[
    int | None,
    _option("N", "How many processes work in parallel; one per core if not given.", min=1, max=1024),
]
Scenarios = Annotated[
    list[str] | None,
    _option("NAME", "A scenario to score in, or a mix such as cleaner:2,free_rider:4; all if not given."),
]
Address = Annotated[str | None, _option("HOST:PORT", "Use this Ray cluster.")]


def _show_version(asked: bool) -> None:
    if asked:
        import coop_envs

        print(f"coop-envs {coop_envs.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command("list")
def list_(
    task: Annotated[
        str | None, _argument("[TASK]", "A task's name or FILE.py:NAME; all tasks if not given.")
    ] = None,
) -> None:
    """Show the tasks, their settings with defaults, their scenarios and the pretrained agents."""
    from coop_studies.cli.listing import show

    show(task)


@app.command()
def train(
    task: Task,
    out: Out,
    seed: Seed = None,
    seeds: Seeds = None,
    recipe: Recipe = None,
    sets: Sets = None,
    config: Config = None,
    resume: Resume = False,
    address: Address = None,
    checkpoint_every: Annotated[float, _option("SECONDS", "Time between checkpoints.", min=0)] = 15,
) -> None:
    """Train through RLlib and Tune, and write a report."""
    from coop_studies.cli.options import given_settings

    options: dict[str, Any] = {"recipe": recipe, "seed": seed, "seeds": seeds, "resume": resume}
    options |= {"address": address, "checkpoint_every": checkpoint_every}
    print(coop_studies.train(task, out, **options, **given_settings(sets, config)))


@app.command()
def sweep(
    task: Task,
    out: Out,
    grid: Annotated[
        list[str] | None, _option("KEY=A,B,C", "An axis of the grid. FIRST:LAST:COUNT[:log] is a range.")
    ] = None,
    seed: Seed = None,
    seeds: Seeds = None,
    recipe: Recipe = None,
    sets: Sets = None,
    config: Config = None,
    workers: Workers = None,
    resume: Resume = False,
    address: Address = None,
) -> None:
    """Run a grid of settings with several seeds, and draw the results."""
    from coop_studies.cli.options import assignments, given_settings

    typed = assignments("--grid", grid)
    axes = {key: [value.strip() for value in text.split(",")] for key, text in typed.items()}
    options: dict[str, Any] = {"recipe": recipe, "seed": seed, "seeds": seeds, "resume": resume}
    options |= {"workers": workers, "address": address}
    print(coop_studies.sweep(task, out, grid=axes, **options, **given_settings(sets, config)))


@app.command()
def compare(
    task: Task,
    out: Out,
    method: Annotated[
        list[str] | None,
        _option(
            "NAME[:KEY=VALUE,...]",
            "A method and its settings. NAME=FILE.py:NAME gives a config or a list of policies, and "
            "NAME=A,B,C a run or agent for each seed.",
        ),
    ] = None,
    seed: Seed = None,
    seeds: Seeds = None,
    recipe: Recipe = None,
    sets: Sets = None,
    config: Config = None,
    scenario: Scenarios = None,
    episodes: Annotated[
        int | None,
        _option("N", "Episodes for each score; 200 if not given, or fewer in a large game."),
    ] = None,
    workers: Workers = None,
    resume: Resume = False,
    address: Address = None,
) -> None:
    """Train methods with several seeds, and test them against each other."""
    from coop_studies.cli.options import given_methods, given_settings

    options: dict[str, Any] = {"recipe": recipe, "seed": seed, "seeds": seeds, "resume": resume}
    options |= {"scenarios": scenario, "episodes": episodes, "workers": workers, "address": address}
    options["methods"] = given_methods(method)
    result = coop_studies.compare(task, out, **options, **given_settings(sets, config))
    print(result)
    if result.summary["failed"]:
        raise typer.Exit(1)


@app.command()
def tune(
    task: Task,
    out: Out,
    method: Annotated[list[str] | None, _option("NAME[:KEY=VALUE,...]", "A method, as in compare.")] = None,
    space: Annotated[
        list[str] | None,
        _option("[METHOD:]KEY=VALUES", "A setting to tune, over a list A,B,C or a range LOW:HIGH[:log]."),
    ] = None,
    trials: Annotated[int | None, _option("N", "Trials for each method; 10 if not given.")] = None,
    tuning_seeds: Annotated[int | None, _option("K", "Seeds for each trial; 2 if not given.")] = None,
    metric: Annotated[
        str | None, _option("NAME", "The measure to maximise; the trained team's own return if not given.")
    ] = None,
    seed: Seed = None,
    seeds: Annotated[int | None, _option("K", "Fresh seeds for the comparison; 1 if not given.")] = None,
    recipe: Recipe = None,
    sets: Sets = None,
    config: Config = None,
    scenario: Scenarios = None,
    episodes: Annotated[int | None, _option("N", "Episodes for each score, as in compare.")] = None,
    workers: Workers = None,
    resume: Resume = False,
    address: Address = None,
) -> None:
    """Tune methods with the same budget, and compare their best settings on fresh seeds."""
    from coop_studies.cli.options import assignments, given_methods, given_settings

    options: dict[str, Any] = {"recipe": recipe, "seed": seed, "seeds": seeds, "resume": resume}
    options |= {"scenarios": scenario, "episodes": episodes, "workers": workers, "address": address}
    options |= {"methods": given_methods(method), "space": assignments("--space", space)}
    options |= {"trials": trials, "tuning_seeds": tuning_seeds, "metric": metric}
    result = coop_studies.tune(task, out, **options, **given_settings(sets, config, options))
    print(result)
    if result.summary["failed"]:
        raise typer.Exit(1)


@app.command()
def evaluate(
    agents: Annotated[
        list[str],
        _argument(
            "AGENTS...",
            "Runs, folders of seeds, sweeps, agent files, pretrained or scripted names, or FILE.py:NAME. "
            "NAME=A,B,C or a file's list is one method with several seeds.",
        ),
    ],
    out: Out,
    task: TaskOption = None,
    scenario: Scenarios = None,
    focal: Annotated[
        int | None, _option("N", "The number of focal seats, in place of each scenario's own.")
    ] = None,
    episodes: Annotated[
        int | None,
        _option("N", "Episodes for each score; 100 if not given, or fewer in a large game."),
    ] = None,
    seed: OneSeed = 0,
    resume: Resume = False,
    cross_play: Annotated[
        bool | None,
        typer.Option(help="Also play each agent beside each. By default, in games of up to 8 seats."),
    ] = None,
    sets: Sets = None,
) -> None:
    """Score agents in the scenarios, and beside each other."""
    from coop_studies.cli.options import given_policies, given_settings

    options: dict[str, Any] = {"episodes": episodes, "seed": seed, "cross_play": cross_play, "resume": resume}
    options |= {"task": task, "scenarios": scenario, "focal": focal}
    settings = given_settings(sets, None, options=["focal"])
    result = coop_studies.evaluate(given_policies(agents), out, **options, **settings)
    print(result)
    if any(run["status"].startswith("failed") for run in result.summary.get("failed", ())):
        raise typer.Exit(1)


@app.command()
def tournament(
    task: Task,
    policies: Annotated[
        list[str],
        _argument(
            "POLICY...", "Two or more policies, as in evaluate. NAME=A,B,C is one policy with several seeds."
        ),
    ],
    out: Out,
    episodes: Annotated[
        int | None,
        _option("N", "Episodes for each mix of policies; 100 if not given, or fewer in a large game."),
    ] = None,
    population: Annotated[int, _option("N", "The number of players in the evolving population.")] = 100,
    selection: Annotated[float, _option("BETA", "The strength of selection, per unit of payoff.")] = 0.1,
    seed: OneSeed = 0,
    resume: Resume = False,
    sets: Sets = None,
) -> None:
    """Play policies against each other: is it a dilemma, and which would survive selection?"""
    from coop_studies.cli.options import given_policies, given_settings

    options: dict[str, Any] = {"episodes": episodes, "population": population, "selection": selection}
    options |= {"seed": seed, "resume": resume}
    settings = given_settings(sets, None, [*options, "policies"])
    print(coop_studies.tournament(task, given_policies(policies), out, **options, **settings))


@app.command()
def exploit(
    team: Annotated[
        list[str],
        _argument(
            "RUN...",
            "A run, a pretrained team, a folder of seeds or a comparison; or one policy for all seats, or for each.",
        ),
    ],
    out: Out,
    task: TaskOption = None,
    pair: Annotated[int, _option("N", "Which team to exploit, if the run trained several.")] = 0,
    seed: Seed = None,
    seeds: Annotated[
        int | None, _option("K", "Best responses to train in each seat; 1 if not given.")
    ] = None,
    recipe: Recipe = None,
    sets: Sets = None,
    config: Config = None,
    episodes: Annotated[
        int | None,
        _option("N", "Episodes that measure each gain; 2,000 if not given, or fewer in a large game."),
    ] = None,
    workers: Workers = None,
    resume: Resume = False,
    address: Address = None,
) -> None:
    """Train a best response in each seat against the frozen team, and measure its gain."""
    from coop_studies.cli.options import given_settings

    options: dict[str, Any] = {"recipe": recipe, "seed": seed, "seeds": seeds, "resume": resume}
    options |= {"task": task, "pair": pair, "episodes": episodes, "workers": workers, "address": address}
    print(coop_studies.exploit(team, out, **options, **given_settings(sets, config)))


@app.command()
def analyze(
    source: Annotated[
        str,
        _argument("INPUT", "A run, policies or a recording; an event table, session.toml or cohort.toml."),
    ],
    out: Out,
    window: Annotated[
        float | None,
        _option("SECONDS", "The time within which two animals' events count as joint; 0.75 if not given."),
    ] = None,
    event: Annotated[str | None, _option("TYPE", "The type of event to score.")] = None,
    sheet: Annotated[str | None, _option("NAME", "The workbook's sheet to read.")] = None,
    columns: Annotated[
        str | None,
        _option(
            "NAMES", "The table's columns, as time=AbsTime,animal=Lever, or one per animal, as LEFT,RIGHT."
        ),
    ] = None,
    agents: Annotated[str | None, _option("RUN", "Agents to show beside the animals.")] = None,
    sets: Sets = None,
    task: TaskOption = None,
    pair: Annotated[int, _option("N", "Which team to analyse, if the run trained several.")] = 0,
    seed: OneSeed = 0,
    workers: Workers = None,
    resume: Resume = False,
) -> None:
    """Analyse behaviour and neural activity, to tables and a report."""
    from coop_studies.cli.options import given_settings

    options = {"window": window, "event": event, "sheet": sheet, "columns": columns}
    named = [f"{name}={value}" for name, value in options.items() if value is not None]
    settings = given_settings([*(sets or ()), *named], None, options=["agents"])
    settings |= {"task": task, "pair": pair, "agents": agents, "seed": seed}
    print(coop_studies.analyze(source, out, resume=resume, workers=workers, **settings))


@app.command()
def example(
    out: Out,
    cohort: Annotated[bool, typer.Option("--cohort", help="Write many pairs, days and conditions.")] = False,
    seed: OneSeed = 0,
) -> None:
    """Write a simulated session of two mice, or a cohort, to try `coop analyze` on."""
    from coop_studies.jobs.analyze import example

    print(f"Wrote a simulated {'cohort' if cohort else 'session'}: {example(out, seed, cohort)}")


@app.command()
def reproduce(
    task: Annotated[str, _argument("TASK", "The paper's task: nose-poke, lattice-pd or group-pd; or all.")],
    out: Out,
    full: Annotated[bool, typer.Option("--full", help="Use the paper's scale.")] = False,
    seed: Seed = None,
    workers: Workers = None,
    resume: Resume = False,
    address: Address = None,
) -> None:
    """Run a paper's experiments, draw its figures and test its claims."""
    from coop_studies.jobs.reproduce import reproduce

    print(reproduce(task, out, full=full, seed=seed, resume=resume, workers=workers, address=address))


@app.command()
def fixation(
    out: Out,
    trials: Annotated[int, _option("N", "The number of trials.")] = 10_000,
    mutant: Annotated[
        str | None, _option("NAME", "The mutant's strategy, or with mixing=imitation its rule.")
    ] = None,
    resident: Annotated[str | None, _option("NAME", "The strategy or rule of all the other players.")] = None,
    seed: OneSeed = 0,
    sets: Sets = None,
    config: Config = None,
) -> None:
    """Estimate how often, and how soon, a mutant takes over the lattice."""
    from coop_studies.cli.options import given_settings

    options: dict[str, Any] = {"trials": trials, "mutant": mutant, "resident": resident, "seed": seed}
    print(coop_studies.fixation(out, **options, **given_settings(sets, config, options)))


@app.command()
def render(
    source: Annotated[str, _argument("INPUT", "A run, a task, or policies with commas between them.")],
    out: Annotated[Path, _option("FILE", "A new .gif, a .png of the last step, or a .pdf of snapshots.")],
    snapshots: Annotated[
        str | None, _option("STEPS", "A lattice's steps to draw as a strip, as 0,10,100.")
    ] = None,
    task: TaskOption = None,
    seed: OneSeed = 0,
    sets: Sets = None,
) -> None:
    """Draw an episode."""
    from coop_studies.cli.options import given_settings

    settings = given_settings(sets, None, options=["snapshots"])
    print(coop_studies.render(source, out, task=task, seed=seed, snapshots=snapshots, **settings))


def main() -> None:
    """Runs the `coop` command with this process's arguments, and exits with its status."""
    gc.set_threshold(50_000)  # at Python's 700, collections take a tenth of the time of the imports
    with signals.as_interrupts() as received, terminal.progress_bars(terminal.Terminal()):
        try:
            status = app(args=sys.argv[1:] or ["--help"], prog_name="coop", standalone_mode=False)
        except BaseException as error:
            status = 130 if received else _explain(error)
    if status == 130:
        if received:
            status = 128 + received[0]
        with contextlib.suppress(OSError):  # after SIGHUP there may be no terminal
            print(signals.STOPPED, file=sys.stderr)
    gc.freeze()  # Python's last collections would walk through every library's objects
    sys.exit(status)


def _explain(error: BaseException) -> int:
    """Prints the cause, and returns the exit status. A fault of our own keeps its traceback."""
    from coop_analysis.errors import DataError
    from coop_envs.core.errors import InputError, RunFailed
    from coop_envs.core.resources import memory_allowance
    from coop_envs.user_code.failures import failure_text, is_from_user_code

    if isinstance(error, KeyboardInterrupt | typer.Abort):
        return 130
    if isinstance(error, MemoryError):
        print(f"Error: the work ran out of memory; {memory_allowance()}. {error}".strip(), file=sys.stderr)
        return 1
    if not isinstance(error, InputError | DataError | RunFailed) and is_from_user_code(error):
        error = RunFailed(failure_text(error))
    if isinstance(error, InputError | DataError | RunFailed | OSError):
        print(f"Error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError | DataError) else 1
    if hasattr(error, "format_message"):  # a mistake in the command line
        print(f"Error: {error.format_message()}", file=sys.stderr)
        return 2
    raise error
