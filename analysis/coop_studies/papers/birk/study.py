"""The study of Birk's paper, which `coop reproduce group-pd` runs."""

from pathlib import Path
from typing import Any

from coop_envs.group_pd.settings import RECIPES
from coop_studies.papers.birk import experiments
from coop_studies.papers.birk.claims import CLAIMS
from coop_studies.papers.birk.figures import all_figures
from coop_studies.papers.claims import METHOD, tally, write_claims
from coop_studies.reporting.report import Report, estimate_text
from coop_studies.work.simulations import announce_estimate, with_stored_recipe
from coop_studies.work.workers import JobStore, Workers

PRODUCT_READING = ", ".join(f"{name} = {value}" for name, value in RECIPES["product"].items())
CONSTANTS = (
    ("100 agents, groups of 10, 50 games, gain 100, cost 75, 10,000 time steps, sharpness 1", "The paper"),
    (", ".join(experiments.ALTERNATIVES), "Ours: fitted, or our reading"),
    (PRODUCT_READING, "Ours: fitted for that reading"),
    ("The sharp wheel, and all criteria", "Ours"),
)


def run(out: Path, full: bool, seed: int, workers: Workers) -> list[dict[str, Any]]:
    """Plays the three variants, writes the report into `out`, and returns each claim's finding for each variant."""
    store, scale = JobStore(out), experiments.FULL if full else experiments.DEFAULT
    variants = [experiments.Experiments(variant, scale, seed, store) for variant in experiments.VARIANTS]
    jobs = with_stored_recipe([job for data in variants for job in data.jobs()], store, "group-pd")
    announce_estimate("group-pd", {"sharpness": "inf"}, jobs, store, workers)
    store.complete(jobs, workers, "Reproducing group-pd")
    plain, sharp, product = columns = [[claim.judge(data) for claim in CLAIMS] for data in variants]
    findings = [
        {**finding, "claim": f"{finding['claim']} ({variant.label})"}
        | {"sharpness": variant.settings["sharpness"], "variant": variant.label}
        for variant, judged in zip(experiments.VARIANTS, columns, strict=True)
        for finding in judged
    ]
    with Report(out, "Birk: societies that learn strategies by roulette wheel") as report:
        report.text(
            f"With the paper's plain wheel: {tally(plain)}. With a sharp wheel, which is not the paper's "
            f"algorithm: {tally(sharp)}. With the plain wheel and the update read as a product: {tally(product)}. "
            "The paper gives none of its constants. Ours were fitted to bring its result about, and the product "
            "reading was found after seeing results, so neither of those two is an independent test of it.",
            warning=True,
        )
        report.text(
            f"{scale.runs} runs of {scale.steps:,} time steps for each curve, and {scale.map_seeds} for each point of "
            "the map and each changed constant. Late values are means over the last tenth of a run."
        )
        report.heading("Claims")
        report.text(METHOD)
        report.table(map(_row, zip(*columns, strict=True)))
        report.heading("Figures")
        for name, figure, caption in all_figures(variants):
            report.figure(name, figure, caption, vector=True)
        report.heading("Where the constants come from")
        report.table({"Constant": constant, "Source": source} for constant, source in CONSTANTS)
        write_claims(report, findings)
    return findings


def _row(findings: tuple[dict[str, Any], ...]) -> dict[str, str]:
    """Returns one claim's row of the table, from its finding for each variant."""
    row = {name.capitalize(): findings[0][name] for name in ("source", "claim", "measurement", "criterion")}
    for variant, finding in zip(experiments.VARIANTS, findings, strict=True):
        row[f"Value, {variant.name}"] = estimate_text(finding["value"], finding["interval"])
        row[f"Verdict, {variant.name}"] = finding["verdict"]
    return row
