"""Auditory summary statistics (Song et al. 2018, after McDermott and Simoncelli 2011).

The filters are half-cosines applied to the frame's spectrum. A band's analytic signal is only as
wide as its filter, so it is brought back from the spectrum at a rate that suits that width, not
at the audio's. The modulation statistics are sums over the envelopes' spectra (Parseval), so no
modulation band is ever brought back at all. docs/ass-lda.md defines each value.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

BANDS = 32
LOW_HZ, HIGH_HZ = 20.0, 10_000.0
COMPRESSION = 0.3
ENVELOPE_RATE = 400
MODULATION_HZ = np.geomspace(0.5, 200, 20)  # centres, each with a Q of 2
OCTAVE_HZ = 100 / 2.0 ** np.arange(5, -1, -1)  # centres of the C1 bands
ENVELOPE_OFFSETS = (1, 2, 3, 5, 8, 11, 16, 21)
C1_OFFSETS = (1, 2)
RAMP = 0.05  # the share of the frame, at each end, over which the weights rise from zero

# These keep an empty or perfectly steady band finite. The frame has unit power.
POWER_FLOOR = 1e-10
VARIANCE_FLOOR = 1e-10

_COUNTS = {
    "band_variance": BANDS,
    "envelope_mean": BANDS,
    "envelope_variance": BANDS,
    "envelope_skew": BANDS,
    "modulation_power": BANDS * len(MODULATION_HZ),
    "envelope_correlation": sum(BANDS - offset for offset in ENVELOPE_OFFSETS),
    "c1_correlation": sum(BANDS - offset for offset in C1_OFFSETS) * len(OCTAVE_HZ),
}
DIMENSIONS = sum(_COUNTS.values())
# Where each kind of statistic lies in the vector.
PARTS = {
    name: slice(end - count, end)
    for (name, count), end in zip(_COUNTS.items(), np.cumsum([*_COUNTS.values()]), strict=True)
}

# The highest cochlear band that each statistic draws on.
TOP_BANDS = np.concatenate(
    [
        np.tile(np.arange(BANDS), 4),
        np.arange(BANDS).repeat(len(MODULATION_HZ)),
        *(np.arange(k, BANDS) for k in ENVELOPE_OFFSETS),
        *(np.arange(k, BANDS).repeat(len(OCTAVE_HZ)) for k in C1_OFFSETS),
    ]
)

_OVERSAMPLING = 2  # compression widens an envelope's spectrum beyond the band's own width


class _Group(NamedTuple):
    """Bands whose analytic signals are computed at the same length."""

    filters: list[tuple[slice, np.ndarray]]  # each band's bins, and its gain at those
    weights: np.ndarray  # (length,)


class _Plan(NamedTuple):
    groups: list[_Group]
    weights: np.ndarray  # (envelope samples,)
    modulation: np.ndarray  # (envelope bins, 20): from squared spectrum to power
    octaves: np.ndarray  # (envelope bins, 6): likewise


def statistics(frame: np.ndarray, rate: int) -> np.ndarray:
    """The 1,323 statistics of one mono frame, as float32 in the order of `PARTS`."""
    plan = _plan(frame.size, rate)
    band_variance, envelopes = _cochlea(frame.ravel(), plan)

    mean = envelopes @ plan.weights
    deviation = envelopes - mean[:, None]
    tapered = deviation * np.sqrt(plan.weights)
    covariance = tapered @ tapered.T
    variance = covariance.diagonal() + VARIANCE_FLOOR
    correlation = covariance / np.sqrt(np.outer(variance, variance))

    spectra = fft.rfft(tapered)
    squared = spectra.real**2 + spectra.imag**2
    spread = np.sqrt(squared @ plan.octaves + VARIANCE_FLOOR)
    c1 = [
        (spectra[:-k] * spectra[k:].conj()).real @ plan.octaves / (spread[:-k] * spread[k:])
        for k in C1_OFFSETS
    ]
    values = [
        band_variance,
        mean,
        variance / mean**2,
        (tapered * tapered * deviation).sum(axis=1) / variance**1.5,
        (squared @ plan.modulation + VARIANCE_FLOOR) / variance[:, None],
        *(correlation.diagonal(k) for k in ENVELOPE_OFFSETS),
        *c1,
    ]
    return np.concatenate(values, axis=None, dtype=np.float32)


def _cochlea(frame: np.ndarray, plan: _Plan) -> tuple[np.ndarray, np.ndarray]:
    """Each band's variance (32,) and compressed envelope (32, samples at 400 Hz)."""
    frame = frame - frame.mean(dtype=np.float64)
    frame = (frame / (np.sqrt(frame @ frame / len(frame)) or 1)).astype(np.float32)
    spectrum = fft.rfft(frame, norm="forward")
    samples = len(plan.weights)
    variances, kept = [], []
    for filters, weights in plan.groups:
        shifted = np.zeros((len(filters), len(weights)), np.complex64)
        for row, (bins, gains) in zip(shifted, filters, strict=True):
            np.multiply(spectrum[bins], gains, out=row[: len(gains)])
        analytic = fft.ifft(shifted, norm="forward", overwrite_x=True)
        power = analytic.real**2 + analytic.imag**2 + np.float32(POWER_FLOOR)
        variances.append(power @ weights / 2)
        compressed = np.exp(np.log(power) * np.float32(COMPRESSION / 2))  # far quicker than **
        kept.append(fft.rfft(compressed, norm="forward")[:, : (samples + 1) // 2])
    envelopes = fft.irfft(np.concatenate(kept, dtype=np.complex128), samples, norm="forward")
    return np.concatenate(variances), envelopes


@lru_cache(maxsize=4)
def _plan(length: int, rate: int) -> _Plan:
    samples = round(length * ENVELOPE_RATE / rate)
    by_length: dict[int, list[tuple[slice, np.ndarray]]] = {}
    size = 2 * samples
    for gains in _cochlear_filters(fft.rfftfreq(length, 1 / rate)):
        passed = np.flatnonzero(gains)
        bins = slice(passed[0], passed[-1] + 1) if len(passed) else slice(0, 0)
        while size < _OVERSAMPLING * len(passed):
            size *= 2
        by_length.setdefault(size, []).append((bins, 2 * gains[bins].astype(np.float32)))
    groups = [_Group(bands, _weights(n).astype(np.float32)) for n, bands in by_length.items()]

    hz = fft.rfftfreq(samples, 1 / ENVELOPE_RATE)[:, None]
    both_sides = np.where((hz > 0) & (hz < ENVELOPE_RATE / 2), 2, 1) / samples
    modulation = _half_cosine(2 * (hz / MODULATION_HZ - 1))
    octaves = _half_cosine(np.log2(np.maximum(hz, 1e-9) / OCTAVE_HZ))
    return _Plan(groups, _weights(samples), both_sides * modulation**2, both_sides * octaves**2)


def _cochlear_filters(hz: np.ndarray) -> np.ndarray:
    """(32, bins): 30 band-passes evenly spaced in ERB, a low-pass and a high-pass.

    Their squares sum to one up to 10 kHz, and nothing above that is passed.
    """
    low, high, erb = (np.log1p(f / (24.7 * 9.265)) for f in (LOW_HZ, HIGH_HZ, hz))
    place = np.maximum((erb - low) / (high - low) * (BANDS - 1), 0)
    return _half_cosine(place - np.arange(BANDS)[:, None]) * ((hz > 0) & (hz < HIGH_HZ))


def _half_cosine(distance: np.ndarray) -> np.ndarray:
    return np.where(np.abs(distance) < 1, np.cos(np.pi / 2 * distance), 0)


def _weights(length: int) -> np.ndarray:
    """Weights that sum to one and leave out the ends, where the FFT wraps the frame around."""
    time = np.arange(length) / length
    window = np.sin(np.pi / 2 * np.minimum(np.minimum(time, 1 - time) / RAMP, 1)) ** 2
    return window / window.sum()
