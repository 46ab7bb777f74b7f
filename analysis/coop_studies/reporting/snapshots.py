"""Draws snapshots of a population as a strip, with a key to its colours."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from coop_envs.population.population import Layer
from coop_studies.reporting.plots import literal

PANEL_INCHES = 1.8
KEY_INCHES = 1.6
KEY_ROWS = 8


def strip(snapshots: Mapping[int, Sequence[Layer]]) -> Figure:
    """Returns a figure with a column for each step, and a row with its key for each layer."""
    layers = next(iter(snapshots.values()))
    key_columns = [-(-len(layer.key) // KEY_ROWS) for layer in layers]
    width = PANEL_INCHES * len(snapshots) + KEY_INCHES * max(key_columns)
    figure = Figure((width, PANEL_INCHES * len(layers) + 0.3), layout="compressed")
    axes = figure.subplots(len(layers), len(snapshots), squeeze=False)
    for column, (step, snapshot) in zip(axes.T, snapshots.items(), strict=True):
        column[0].set_title(f"Step {step:,}")
        for ax, layer in zip(column, snapshot, strict=True):
            ax.imshow(layer.picture, interpolation="none")
            ax.set_axis_off()
    for ax, layer, columns in zip(axes[:, -1], layers, key_columns, strict=True):
        patches = [
            Patch(color=f"#{bytes(rgb).hex()}", label=literal(name)) for name, rgb in layer.key.items()
        ]
        place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "alignment": "left"}
        ax.legend(handles=patches, title=layer.name, ncols=columns, **place)
    return figure
