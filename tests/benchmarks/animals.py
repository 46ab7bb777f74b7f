import shutil

from coop_studies.animals.examples.cohort import write_cohort
from coop_studies.animals.examples.session import simulate_session, write_session
from tests.benchmarks.measure import command, row
from tests.studies.animals import cohort_files, null_cohorts

NULL_COHORTS = 200
HIGHEST_RATE = 0.08
"""Two standard errors above 5%, for 200 independent tests."""


def long_session(scratch):
    path = write_session(scratch, simulate_session(80, 520, cells=400, fps=30), fps=30)
    one_signal = path.read_text().split("[signals.dff]")[0]
    path.write_text(f"{one_signal}decode = false\n")
    time, memory = command("analyze", path, "--out", scratch / "out", "--set", "map_frames=0")
    value = f"{time:.0f} s, {memory:.2f} GB"
    row(
        "30 minutes at 30 Hz with 400 cells: all but decoding and the map",
        value,
        "60 s, 2 GB",
        time < 60 and memory < 2,
    )


def example_cohort(scratch):
    analyze = ("analyze", write_cohort(scratch), "--out", scratch / "out", "--workers", 2)
    time, memory = command(*analyze)
    row("The example cohort, 84 sessions on two cores", f"{time:.0f} s, {memory:.2f} GB", "180 s", time < 180)
    row("The same again with --resume", f"{command(*analyze, '--resume')[0]:.0f} s")


def cohort_growth(scratch):
    """Six pairs on more and more days. Each session has 10 minutes of events, poses and 40 cells."""
    found = {}
    for days in (4, 16, 64):
        folder = scratch / f"{days}"
        for pair in range(6):
            for day in range(days):
                session = simulate_session(25, 200, cells=40, seed=6 * day + pair)
                path = write_session(folder / f"P{pair}/{day + 1}", session)
                path.write_text(path.read_text().split("[signals.dff]")[0] + "decode = false\n")
                (path.parent / "dff.npy").unlink()
        (folder / "cohort.toml").write_text('sessions = "{pair}/{day}/session.toml"\nshuffles = 199\n')
        time, memory = found[6 * days] = command(
            "analyze", folder / "cohort.toml", "--out", folder / "out", "--workers", 2
        )
        row(f"A cohort of {6 * days} sessions", f"{time:.0f} s, {memory:.2f} GB")
        shutil.rmtree(folder)
    early, late = ((found[b][0] - found[a][0]) / (b - a) for a, b in ((24, 96), (96, 384)))
    value = f"{early:.2f} s up to 96 sessions, {late:.2f} s beyond"
    row("Time for each further session", value, "at most 1.25 times", late < 1.25 * early)
    growth = found[384][1] / found[24][1]
    row("Memory for 16 times the sessions", f"{growth:.2f} times", "at most 1.15 times", growth < 1.15)


def null_measures(scratch):
    cohorts = (null_cohorts.group_rows(null_cohorts.null_tables(seed)) for seed in range(NULL_COHORTS))
    _error_rates("Null measures", cohorts)


def null_events(scratch):
    def tests(seed):
        folder = scratch / str(seed)
        cohort, tables = cohort_files.measured(cohort_files.write_null(folder, seed), folder / "out")
        return null_cohorts.group_rows(tables, cohort.comparisons)

    _error_rates("Null events", map(tests, range(NULL_COHORTS)))


def null_cells(scratch):
    """Cells that follow nothing, from their spikes on. Far fewer cohorts, since each takes 15 s."""

    def tests(seed):
        folder = scratch / str(seed)
        _, tables = cohort_files.measured(cohort_files.write_imaging(folder, 6, seed, gain=0), folder / "out")
        shutil.rmtree(folder)
        neural = ("averages", "distances", "decoding", "positions", "correlations", "uncontrolled")
        rows = [row | {"kind": row["figure"].split("_")[0]} for row in null_cohorts.group_rows(tables, [])]
        return [row for row in rows if row["kind"] in neural]

    cohorts = [tests(seed) for seed in range(16)]
    rates = null_cohorts.rates(cohorts)
    for kind, own in rates.iterrows():
        row(f"Null cells: {kind}", f"{own['found']:.1%} of {own['tests']:.0f} tests")
    found = (rates["found"] * rates["tests"]).sum() / rates["tests"].sum()
    row("Null cells: all", f"{found:.1%} of {rates['tests'].sum()} tests", "8%", found <= HIGHEST_RATE)


def _error_rates(name, cohorts):
    for kind, own in null_cohorts.rates(cohorts).iterrows():
        value = (
            f"{own['found']:.1%} of {own['tests']:.0f} tests, {own['family_found']:.1%} of families, "
            f"{own['excludes_zero']:.1%} of intervals, {own['by_ranks']:.1%} by ranks"
        )
        highest = own[["found", "family_found", "excludes_zero", "by_ranks"]].max()
        row(f"{name}: {kind}", value.removesuffix(", nan% by ranks"), "8%", highest <= HIGHEST_RATE)


BENCHMARKS = [long_session, example_cohort, cohort_growth, null_measures, null_events, null_cells]
