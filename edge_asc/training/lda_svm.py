"""The classifier of Song et al. 2018: LDA, scaling to [-1, 1] and a one-versus-one RBF SVM.

scikit-learn fits it. It is stored as plain arrays and runs on NumPy, so nothing is unpickled.
"""

import io
import zipfile
from dataclasses import dataclass

import numpy as np

from edge_asc.bundle.reading import Bundle
from edge_asc.errors import EdgeAscError
from edge_asc.frontend import ass
from edge_asc.recipe import LdaSvm
from edge_asc.runtime.engines import Engine
from edge_asc.training.network import pack
from edge_asc.training.trained import SVM

_POSITIVE = ("band_variance", "envelope_mean", "envelope_variance", "modulation_power")
_RIDGE = 1e-9  # keeps the within-class scatter invertible when there are few frames
_BATCH = 256


@dataclass(frozen=True)
class Svm:
    logged: np.ndarray  # (1323,) bool: the statistics that are taken as logarithms
    projection: np.ndarray  # (1323, classes - 1): standardisation, LDA and scaling in one
    offset: np.ndarray  # (classes - 1,)
    gamma: np.ndarray  # ()
    vectors: np.ndarray  # (support vectors, classes - 1), class by class
    counts: np.ndarray  # (classes,): support vectors in each
    duals: np.ndarray  # (support vectors, classes - 1): weights against each other class
    intercepts: np.ndarray  # (pairs of classes,)

    @property
    def parameters(self) -> int:
        fitted = self.projection, self.offset, self.vectors, self.duals, self.intercepts
        return sum(array.size for array in fitted)

    def project(self, statistics: np.ndarray) -> np.ndarray:
        """The paper's ASS-LDA feature; (frames, classes - 1)."""
        return _log(statistics, self.logged) @ self.projection + self.offset

    def votes(self, statistics: np.ndarray) -> np.ndarray:
        """Each frame's winner, one-hot; (frames, classes)."""
        starts = range(0, len(statistics), _BATCH)
        winners = [self._winners(self.project(statistics[at : at + _BATCH])) for at in starts]
        return np.eye(len(self.counts), dtype=np.float32)[np.concatenate(winners)]

    def _winners(self, points: np.ndarray) -> np.ndarray:
        distances = np.sum(points**2, axis=1)[:, None] - 2 * points @ self.vectors.T
        distances += np.einsum("ij,ij->i", self.vectors, self.vectors)
        kernel = np.exp(-self.gamma * distances)
        ends = np.cumsum(self.counts)
        sums = np.stack(
            [
                kernel[:, a:b] @ self.duals[a:b]
                for a, b in zip(ends - self.counts, ends, strict=True)
            ]
        )
        # LIBSVM's layout: a class's weights against class j are in column j, or j - 1 past its own.
        first, second = np.triu_indices(len(self.counts), 1)
        margins = sums[first, :, second - 1] + sums[second, :, first] + self.intercepts[:, None]
        duels = np.where(margins.T > 0, first, second)
        return np.array([np.bincount(won).argmax() for won in duels])

    @classmethod
    def from_bytes(cls, content: bytes) -> "Svm":
        return cls(**np.load(io.BytesIO(content), allow_pickle=False))


def fit_reference(values: list[np.ndarray], classes: list[int], settings: LdaSvm) -> bytes:
    """The content of svm.npz, from each clip's (frames, channels, 1323) statistics and its class."""
    rows = [each.reshape(-1, ass.DIMENSIONS) for each in values]
    # A live channel's band variances add up to about 1. A dead one is no example of anything.
    rows = [each[each[:, ass.PARTS["band_variance"]].sum(axis=1) > 1e-6] for each in rows]
    targets = np.repeat(classes, [len(each) for each in rows])
    return pack(**vars(fit(np.concatenate(rows), targets, settings)))


def fit(statistics: np.ndarray, targets: np.ndarray, settings: LdaSvm) -> Svm:
    """Fit to (frames, 1323) statistics. `targets` number the classes from 0, leaving none out."""
    from sklearn.svm import SVC

    logged = np.zeros(ass.DIMENSIONS, bool)
    for part in _POSITIVE:
        logged[ass.PARTS[part]] = settings.log
    values = _log(statistics, logged)
    mean = values.mean(axis=0)
    values -= mean
    spread = np.ones(ass.DIMENSIONS)
    if settings.standardise:
        spread = np.sqrt(np.einsum("ij,ij->j", values, values) / len(values)) + 1e-6
        values /= spread

    directions, points = _discriminants(values, targets, settings.shrinkage)
    low, high = points.min(axis=0), points.max(axis=0)
    middle, reach = (high + low) / 2, np.maximum((high - low) / 2, 1e-12)
    machine = SVC(C=settings.c, gamma=settings.gamma).fit((points - middle) / reach, targets)

    projection = directions / spread[:, None] / reach
    sign = -1 if len(machine.classes_) == 2 else 1  # scikit-learn turns a two-class SVM around
    return Svm(
        logged=logged,
        projection=projection,
        offset=-mean @ projection - middle / reach,
        gamma=np.array(settings.gamma),
        vectors=machine.support_vectors_,
        counts=machine.n_support_,
        duals=sign * machine.dual_coef_.T,
        intercepts=sign * machine.intercept_,
    )


def _discriminants(
    values: np.ndarray, targets: np.ndarray, shrinkage: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The paper's equations 1 to 4: LDA's directions, and `values` along them.

    `values` must be centred. To spare a copy, each class's mean is taken off them in place.
    """
    from scipy.linalg import eigh
    from sklearn.covariance import ledoit_wolf_shrinkage, shrunk_covariance

    counts = np.bincount(targets)
    means = np.stack([values[targets == target].mean(axis=0) for target in range(len(counts))])
    for target, mean in enumerate(means):
        values[targets == target] -= mean
    between = means.T * counts @ means / len(values)
    within = values.T @ values / len(values)
    if shrinkage:
        within = shrunk_covariance(within, ledoit_wolf_shrinkage(values, assume_centered=True))
    within += np.diag(_RIDGE * (within.diagonal() + between.diagonal()) + _RIDGE**2)
    size = len(within)
    _, directions = eigh(between, within, subset_by_index=(size - len(counts) + 1, size - 1))
    directions = directions[:, ::-1]
    return directions, values @ directions + (means @ directions)[targets]


def _log(statistics: np.ndarray, logged: np.ndarray) -> np.ndarray:
    values = statistics.astype(np.float64)
    return np.log(values, out=values, where=logged)


def open_reference(bundle: Bundle) -> Engine:
    """From a frame of samples to its vote, for a training folder of this system."""
    try:
        svm = Svm.from_bytes(bundle.read(SVM))
        if svm.votes(np.ones((1, ass.DIMENSIONS))).size != len(bundle.manifest.labels):
            raise ValueError("it does not have one class for each label")
    except (ValueError, TypeError, IndexError, EOFError, zipfile.BadZipFile) as error:
        raise EdgeAscError(f"{bundle.path} is damaged: bad {SVM} ({error})") from error
    rate = bundle.manifest.framing.sample_rate
    return lambda frame: svm.votes(ass.statistics(frame, rate)[None])[0]
