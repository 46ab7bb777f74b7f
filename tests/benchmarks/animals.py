from coop_studies.animals.example import simulate_session, write_session
from tests.benchmarks.measure import command, row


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


BENCHMARKS = [long_session]
