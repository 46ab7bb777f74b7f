"""What the readers of binary formats share: NumPy's arrays, and errors that name the file."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib.format import MAGIC_PREFIX

from coop_analysis.errors import DataError
from coop_analysis.segments import Array


@contextlib.contextmanager
def reading(what: str, path: Path) -> Iterator[None]:
    """Turns whatever goes wrong inside a format's own library into a `DataError`."""
    if not path.is_file():
        raise DataError(f"cannot read {what} from {path}: there is no such file")
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except DataError:
        raise
    except ImportError:
        raise DataError(f"reading {path} needs the extra [pose]: pip install '.[pose]' in a clone") from None
    except Exception as error:  # each library has errors of its own
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise DataError(f"cannot read {what} from {path}: {cause}") from None


def read_array(path: Path) -> Array:
    """Reads a `.npy` file. An array of objects is a pickle, and is never loaded."""
    try:
        with path.open("rb") as file:
            if file.read(len(MAGIC_PREFIX)) != MAGIC_PREFIX:
                raise ValueError("it is not in NumPy's .npy format. Write it with numpy.save")
        return np.asarray(np.load(path, allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        cause = str(error)
        if "allow_pickle" in cause:  # NumPy's advice, which is to run the file
            cause = "it holds Python objects, which are never loaded. Save the numbers alone"
        raise DataError(f"cannot read {path} as an array of numbers: {cause}") from None
