"""The shape of a population's responses: clusters of cells, and trajectories in principal components."""

import itertools
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn.decomposition import PCA

from coop_analysis.errors import NotEnoughData
from coop_analysis.segments import FEWEST_EVENTS, Array, checked_signals, run_samples
from coop_analysis.timeline import covered


def binned_responses(activity: Array, times: Array, edges: Array) -> Array:
    """Returns the mean activity in each bin of each bout, indexed [bout, bin, cell].

    Args:
        activity: The cells' activity, indexed [frame, cell].
        times: Each frame's seconds. A bout that leaves them, or touches a gap in them, is left out.
        edges: The seconds of the bins' edges, indexed [bout, edge]. A bin without a frame takes the next frame.
    """
    edges = edges[covered(times, edges[:, 0], edges[:, -1])]
    if len(edges) < FEWEST_EVENTS:
        raise NotEnoughData(f"{len(edges)} bouts lie within the recording, and {FEWEST_EVENTS} are needed")
    frames = np.searchsorted(times, edges)
    counts = np.maximum(np.diff(frames), 1).ravel()
    samples = np.asarray(activity[run_samples(frames[:, :-1].ravel(), counts)], float)
    means = (np.add.reduceat(samples, np.cumsum(counts) - counts).T / counts).T
    return np.asarray(means.reshape(len(edges), -1, *activity.shape[1:]))


def cluster_responses(profiles: ArrayLike, clusters: int = 4) -> Array:
    """Returns each cell's cluster under Ward's linkage, numbered from 1 in the order of the clusters' peaks.

    Args:
        profiles: The cells' mean responses, indexed [cell, bin]. Each is z-scored.
        clusters: The number of clusters.
    """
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
    bouts: dict[str, int]
    """The number of bouts that each path is the mean of."""


def trajectories(responses: Mapping[str, Array], baseline_bins: int) -> Trajectories:
    """Returns each behaviour's mean path through three principal components, and the distances between bouts.

    Half of the bouts give the components, and the other half the distances. Components that were fitted to the
    same bouts would part any two sets of them. A bout that is listed under two behaviours is in the same half
    for both, and is never compared with itself.

    Args:
        responses: Each behaviour's result of `binned_responses`, indexed [bout, bin, cell].
        baseline_bins: The number of bins at a bout's start whose mean is subtracted from the bout.
    """
    if len(responses) < 2 or min(next(iter(responses.values())).shape[1:]) < 3:
        raise NotEnoughData("trajectories need two behaviours with enough bouts, and three cells")
    numbers = _bout_numbers(responses)
    fitted = {name: bout_numbers % 2 == 0 for name, bout_numbers in numbers.items()}
    if any(not mask.any() or (~mask).sum() < 2 for mask in fitted.values()):
        raise NotEnoughData("each behaviour needs one bout for the components, and two for the distances")
    baseline = np.s_[:, :baseline_bins]
    centred = {name: bouts - bouts[baseline].mean(axis=1, keepdims=True) for name, bouts in responses.items()}
    averages = np.concatenate([bouts[fitted[name]].mean(axis=0) for name, bouts in centred.items()])
    components = PCA(3, svd_solver="full").fit(averages).components_
    paths = {name: bouts @ components.T for name, bouts in centred.items()}
    flat = {name: path.reshape(len(path), -1) / np.sqrt(path.shape[1]) for name, path in paths.items()}
    distances = {}
    for a, b in itertools.combinations_with_replacement(flat, 2):
        different = np.not_equal.outer(numbers[a][~fitted[a]], numbers[b][~fitted[b]])
        distances[a, b] = float(distance.cdist(flat[a][~fitted[a]], flat[b][~fitted[b]])[different].mean())
    means = {name: path.mean(axis=0) for name, path in paths.items()}
    return Trajectories(means, distances, {name: len(path) for name, path in paths.items()})


def _bout_numbers(responses: Mapping[str, Array]) -> dict[str, Array]:
    """Numbers each behaviour's bouts, even and odd in turn. Equal responses under two behaviours get one number."""
    known: dict[tuple[bytes, int], int] = {}
    numbers = {}
    next_number = 0
    for name in sorted(responses, key=lambda name: len(responses[name])):
        next_number += next_number % 2
        repeats: Counter[bytes] = Counter()
        assigned = []
        for response in map(np.ndarray.tobytes, responses[name]):
            repeats[response] += 1  # two silent bouts of one behaviour are still two
            assigned.append(known.setdefault((response, repeats[response]), next_number))
            next_number += assigned[-1] == next_number
        numbers[name] = np.array(assigned)
    return numbers
