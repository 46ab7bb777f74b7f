"""Small invented poses, in the layouts that labs' tools write."""

import datetime

import numpy as np
import pandas as pd
from ndx_pose import PoseEstimation, PoseEstimationSeries
from pynwb import NWBHDF5IO, NWBFile
from pynwb.ophys import ImageSegmentation, OpticalChannel

ANIMALS = ("ash", "elm")
PARTS = ("nose", "head")


def still_poses():
    """200 frames of two animals at rest, far from a divider at x = 200."""
    places = np.array([[[80, 60], [100, 60]], [[320, 60], [300, 60]]])
    return (places + np.random.default_rng(0).normal(0, 0.3, (200, 2, 2, 2))).round(2)


def dlc_table(points):
    levels = {
        "scorer": ["net"],
        "individuals": ANIMALS,
        "bodyparts": PARTS,
        "coords": ["x", "y", "likelihood"],
    }
    columns = pd.MultiIndex.from_product(levels.values(), names=levels)
    values = np.pad(points, [(0, 0)] * 3 + [(0, 1)], constant_values=0.98)
    return pd.DataFrame(values.reshape(len(points), -1), columns=columns)


def nwb_file():
    return NWBFile("", "test", datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC))


def write_nwb_poses(path, points, times, prefixed=False, **options):
    """`times` has a row for each animal."""
    content = nwb_file()
    module = content.create_processing_module("behavior", "")
    for seat, animal in enumerate(ANIMALS):
        series = [
            PoseEstimationSeries(
                name=f"{animal}_{part}" if prefixed else part,
                data=points[:, seat, place],
                reference_frame="top left",
                confidence=np.ones(len(points)),
                timestamps=times[seat],
                **options,
            )
            for place, part in enumerate(PARTS)
        ]
        module.add(PoseEstimation(name=animal, pose_estimation_series=series))
    with NWBHDF5IO(path, "w") as file:
        file.write(content)


def add_imaging(content):
    """Returns an NWB file's new module for imaging, and its empty table of regions."""
    plane = content.create_imaging_plane(
        name="plane",
        optical_channel=OpticalChannel(name="green", description="", emission_lambda=500.0),
        description="",
        device=content.create_device("scope"),
        excitation_lambda=470.0,
        indicator="GCaMP",
        location="ACC",
    )
    module = content.create_processing_module("ophys", "")
    regions = module.add(ImageSegmentation()).create_plane_segmentation("", plane, "regions")
    return module, regions
