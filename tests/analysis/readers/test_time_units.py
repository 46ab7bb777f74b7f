import pytest

from coop_analysis import DataError
from coop_analysis.readers.tables.time_units import named_unit, settle_unit, split_unit, to_seconds


@pytest.mark.parametrize(
    ("unit", "headers"),
    [
        ("ms", ["Time Stamp (ms)", "time_ms", "timeMs", "TIMEMS", "ms", "t [msec]", "Time in milliseconds"]),
        ("s", ["Time(s)", "time_s", "Seconds", "Start (s)", "Time(s)/Cell Status", "timesec"]),
        ("min", ["Time (min)", "minutes", "time.min"]),
        ("us", ["time (µs)", "timestamp_us"]),
        ("h", ["Time [h]"]),
        ("frames", ["frame", "Frame number", "onset (frames)"]),
        (None, ["time", "times", "timestamps", "AbsTime", "S", "min_time", "Adams", "time (h:min:s)", ""]),
    ],
)
def test_the_unit_that_a_header_names(unit, headers):
    assert {header: named_unit(header) for header in headers} == dict.fromkeys(headers, unit)


def test_a_header_is_settled_against_the_stated_unit():
    assert split_unit("Time Stamp (in ms)") == ("timestamp", "ms")
    assert settle_unit("a.csv", "time", None) is None
    assert settle_unit("a.csv", "time", "ms") == settle_unit("a.csv", "time_ms", None) == "ms"
    with pytest.raises(DataError, match="'time_ms' is in ms, but time_unit is s"):
        settle_unit("a.csv", "time_ms", "s")
    with pytest.raises(DataError, match="counts frames"):
        settle_unit("a.csv", "frame", None)
    assert [to_seconds([14100], unit)[0] for unit in ("ms", None, "min")] == [14.1, 14100, 846000]
