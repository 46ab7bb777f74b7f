"""The shape of a population's responses: clusters of cells, and trajectories in principal components."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn.decomposition import PCA

from coop_analysis.errors import NotEnoughData
from coop_analysis.segments import FEWEST_EVENTS, Array, checked_signals


def binned_responses(activity: Array, times: Array, edges: Array) -> Array:
    """Mean activity between the times `edges[bout]`, indexed [bout, bin, cell]. Edges may be warped in any way.

    A bout that leaves the recording is left out. A bin that holds no frame takes the next frame.
    """
    edges = edges[(edges[:, 0] >= times[0]) & (edges[:, -1] <= times[-1])]
    if len(edges) < FEWEST_EVENTS:
        raise NotEnoughData(f"{len(edges)} bouts lie within the recording, and {FEWEST_EVENTS} are needed")
    frames = np.searchsorted(times, edges)
    return np.array(
        [[activity[a : max(b, a + 1)].mean(axis=0) for a, b in itertools.pairwise(row)] for row in frames]
    )


def cluster_responses(profiles: ArrayLike, clusters: int = 4) -> Array:
    """A label from 1 for each row of `profiles[cell, bin]`, by Ward's linkage, in the order of the clusters' peaks."""
    table = checked_signals("profiles", profiles)
    if len(table) < 2 * clusters:
        raise NotEnoughData(f"{len(table)} responsive cells are too few for {clusters} clusters")
    shapes = (table - table.mean(axis=1, keepdims=True)) / np.maximum(table.std(axis=1, keepdims=True), 1e-12)
    labels = hierarchy.fcluster(hierarchy.linkage(shapes, "ward"), clusters, "maxclust") - 1
    peaks = [shapes[labels == label].mean(axis=0).argmax() for label in range(labels.max() + 1)]
    return np.asarray(np.argsort(np.argsort(peaks))[labels] + 1)


class Trajectories(NamedTuple):
    means: dict[str, Array]
    """Each behaviour's path, indexed [bin, component]."""
    distances: dict[tuple[str, str], float]
    """The mean Euclidean distance between two bouts, within a behaviour and across two."""


def trajectories(responses: Mapping[str, Array], baseline_bins: int) -> Trajectories:
    """From each behaviour's `binned_responses`, less the mean of their first bins, in three components.

    Half of the bouts give the components, and the other half the distances. Components that were fitted to the
    same bouts would part any two sets of them.
    """
    if len(responses) < 2 or min(next(iter(responses.values())).shape[1:]) < 3:
        raise NotEnoughData("trajectories need two behaviours with enough bouts, and three cells")
    centred = {
        name: own - own[:, :baseline_bins].mean(axis=1, keepdims=True) for name, own in responses.items()
    }
    components = (
        PCA(3, svd_solver="full")
        .fit(np.concatenate([own[::2].mean(axis=0) for own in centred.values()]))
        .components_
    )
    paths = {name: own @ components.T for name, own in centred.items()}
    held = {
        name: path[1::2].reshape(len(path) // 2, -1) / np.sqrt(path.shape[1]) for name, path in paths.items()
    }
    distances = {
        (a, b): float((distance.pdist(held[a]) if a == b else distance.cdist(held[a], held[b])).mean())
        for a, b in itertools.combinations_with_replacement(held, 2)
    }
    return Trajectories({name: path.mean(axis=0) for name, path in paths.items()}, distances)
