import numpy as np
from scipy import signal


def drifting(rng, samples, signals, memory=0.95):
    """Autocorrelated noise of unit variance."""
    noise = rng.normal(size=(samples + 200, signals))
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[200:]


def renewal(rng, variation, mean=8.0, length=1800):
    """Event times whose intervals vary by this share of their mean: 1 is Poisson, and 0 clockwork."""
    count = int(2 * length / mean)
    gaps = rng.gamma(variation**-2, mean * variation**2, count) if variation else np.full(count, mean)
    times = np.cumsum(gaps) - rng.uniform(mean, 11 * mean)
    return times[(times > 0) & (times < length)]


def shifted(values, bounds, shifts):
    """Each segment rolled by its own shift: the literal form of a shuffle."""
    parts = zip(np.split(values, bounds[1:-1]), shifts, strict=True)
    return np.concatenate([np.roll(part, shift, axis=0) for part, shift in parts])
