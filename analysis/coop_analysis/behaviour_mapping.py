"""An unsupervised map of what two animals do: t-SNE with importance sampling (Jiang et al., Methods)."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.segmentation import watershed
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold import TSNE
from sklearn.neural_network import MLPRegressor

from coop_analysis.arena import Arena
from coop_analysis.errors import NotEnoughData
from coop_analysis.pose import divider_geometry, headings
from coop_analysis.segments import Array

FEWEST_FRAMES, GRID, SMOOTHING = 200, 100, 5


class BehaviourMap(NamedTuple):
    frames: Array
    """The frames without a gap, which alone are mapped."""
    points: Array
    """Each of those frames' x and y on the map, in the unit square."""
    regions: Array
    """Each of those frames' watershed region, numbered from 1."""


def pose_features(nose: Array, head: Array, times: Array, arena: Arena) -> Array:
    """Returns Jiang et al.'s twelve features, indexed [frame, feature]: five for each animal, and two for the pair.

    Args:
        nose, head: The places of these body parts, indexed [frame, animal, x or y].
        times: Each frame's seconds.
        arena: The divider and the ports, in the poses' units.
    """
    heading, velocity = headings(nose, head), np.gradient(nose, times, axis=0)
    poke_ports, water_ports = arena.ports(nose)
    to_port = poke_ports - water_ports
    # From the way to the port and unsigned, so that the angle has no seam at which near headings lie far apart.
    angle = np.arccos(np.clip((heading * to_port).sum(axis=-1) / np.linalg.norm(to_port, axis=-1), -1, 1))
    each = [angle, np.linalg.norm(velocity, axis=-1), np.linalg.norm(nose - poke_ports, axis=-1)]
    shared = [np.linalg.norm(both[:, 0] - both[:, 1], axis=-1) for both in (nose, velocity)]
    return np.column_stack([*each, *divider_geometry(nose, head, arena), *shared])


def behaviour_map(features: ArrayLike, sample: int = 3000, seed: int = 0) -> BehaviourMap:
    """Returns each frame's place and region on a t-SNE map of behaviour.

    Args:
        features: The result of `pose_features`, or any table indexed [frame, feature].
        sample: The number of frames to embed: first at random, and then evenly over the first map's regions.
        seed: The seed of the samples, of t-SNE, and of the network that places all other frames.
    """
    table, rng = np.asarray(features, float), np.random.default_rng(seed)
    frames = np.flatnonzero(np.isfinite(table).all(axis=1))
    if min(len(frames), sample) < FEWEST_FRAMES or not np.ptp(table[frames], axis=0).any():
        raise NotEnoughData(f"a map needs {FEWEST_FRAMES} frames without a gap, and movement")
    table = table[frames][:, np.ptp(table[frames], axis=0) > 0]
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    regions = _regions(_project(table, rng.permutation(len(table))[:sample], seed))
    quota = max(sample // len(np.unique(regions)), FEWEST_FRAMES // 4)
    by_region = [rng.permutation(np.flatnonzero(regions == region))[:quota] for region in np.unique(regions)]
    points = _project(table, np.concatenate(by_region), seed)
    return BehaviourMap(frames, points, np.unique(_regions(points), return_inverse=True)[1] + 1)


def _project(table: Array, chosen: Array, seed: int) -> Array:
    """Embeds the `chosen` rows with t-SNE, and places all rows in the unit square with an MLP fitted to those."""
    embedded = TSNE(random_state=seed, max_iter=500).fit_transform(table[chosen])
    network = MLPRegressor(hidden_layer_sizes=(128, 64), random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(table[chosen], embedded / embedded.std())
    points = network.predict(table) * embedded.std()
    low, high = embedded.min(axis=0), embedded.max(axis=0)
    return np.asarray(np.clip(0.05 + 0.9 * (points - low) / (high - low), 0, 1))


def _regions(points: Array) -> Array:
    """Returns each point's watershed region in the smoothed density of the points, which lie in the unit square."""
    bins, counts = np.minimum(points * GRID, GRID - 1).astype(int), np.zeros((GRID, GRID))
    np.add.at(counts, tuple(bins.T), 1)
    return np.asarray(watershed(-ndimage.gaussian_filter(counts, SMOOTHING))[tuple(bins.T)])  # type: ignore[no-untyped-call]
