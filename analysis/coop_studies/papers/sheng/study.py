"""The study of Sheng et al.'s paper, which `coop reproduce lattice-pd` runs."""

from pathlib import Path
from typing import Any

from coop_studies.papers.claims import claims_table, write_claims
from coop_studies.papers.sheng import experiments
from coop_studies.papers.sheng.claims import AT_THE_PAPERS_SHARES, CLAIMS
from coop_studies.papers.sheng.figures import all_figures
from coop_studies.reporting.report import Report
from coop_studies.work.simulations import announce_estimate, with_stored_recipe
from coop_studies.work.workers import JobStore, Workers

INFERRED = "Inferred from the same group's code for a sister paper"
CONSTANTS = (
    ("Update rules, three mixings, four neighbours, first Q-values on [0, 1)", "The paper"),
    ("R = 1, S = -b, T = 1 + b, P = 0, with b = 0.1", INFERRED),
    ("alpha = 0.1, gamma = 0.9, epsilon = 0.01", INFERRED),
    ("A side of 100 at full scale", INFERRED),
    ("Run lengths, seeds, the shares and b that are shown, and all criteria", "Our choice"),
)


def run(out: Path, full: bool, seed: int, workers: Workers) -> list[dict[str, Any]]:
    """Plays the lattices, writes the report into `out`, and returns each claim's finding."""
    store, scale = JobStore(out), experiments.FULL if full else experiments.DEFAULT
    data = experiments.Experiments(scale, seed, store)
    jobs = with_stored_recipe(data.jobs(), store, "lattice-pd")
    announce_estimate("lattice-pd", {"size": scale.size, "mixing": "adaptive"}, jobs, store, workers)
    store.complete(jobs, workers, "Reproducing lattice-pd")
    claims = (*AT_THE_PAPERS_SHARES, *CLAIMS) if scale.has_papers_shares else CLAIMS
    findings = [claim.judge(data) for claim in claims]
    with Report(out, "Sheng et al.: Q-learners among Tit-for-Tat players") as report:
        report.text(
            f"{'Full' if full else 'Reduced'} scale: a side of {scale.size}, {scale.steps:,} steps and {scale.seeds} "
            f"seeds. The phase diagrams have a side of {scale.phase_size}, {scale.phase_steps:,} steps and "
            f"{scale.phase_seeds} seeds. Pure TFT has {scale.tft_seeds} seeds of {scale.tft_steps:,} steps. Values "
            "are means over the last fifth of a run, unless they name a step. Bands are 95% intervals over seeds."
        )
        report.heading("Claims")
        claims_table(report, findings)
        report.heading("Figures")
        for name, (figure, caption) in all_figures(data):
            report.figure(name, figure, f"Fig. {int(name[3:5])}. {caption}", vector=True)
        report.heading("Where the constants come from")
        report.text(
            "The text that we worked from had lost its formulae and numbers, so we compare with its prose."
        )
        report.table({"Constant": constant, "Source": source} for constant, source in CONSTANTS)
        write_claims(report, findings)
    return findings
