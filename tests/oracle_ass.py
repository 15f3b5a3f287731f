"""Auditory summary statistics as Song et al. 2018 word them, sharing no code with the package.

Every sub-band is made at the audio's rate and given a Hilbert transform, and every modulation band
is made as a signal. It is the oracle of the tests and the baseline of the benchmark.
"""

import numpy as np
from scipy import signal

FLOOR = 1e-10


def erb_number(hz):
    return 9.265 * np.log(1 + hz / (24.7 * 9.265))


def half_cosine(x, low, high):
    inside = (x > low) & (x < high)
    gains = np.zeros(len(x))
    gains[inside] = np.cos((x[inside] - (low + high) / 2) / (high - low) * np.pi)
    return gains


def cochlear_filters(hz, cache={}):  # noqa: B006  (the baseline is not charged for filter design)
    key = len(hz), hz[-1]
    if key not in cache:
        erb, edges = erb_number(hz), np.linspace(erb_number(20), erb_number(10_000), 32)
        bands = [half_cosine(erb, edges[k], edges[k + 2]) for k in range(30)]
        low_pass = np.sqrt(1 - bands[0] ** 2) * (erb < edges[1])
        high_pass = np.sqrt(1 - bands[-1] ** 2) * (erb > edges[-2]) * (hz < 10_000)
        cache[key] = [low_pass, *bands, high_pass]
    return cache[key]


def weights(length):
    window = signal.windows.tukey(length, 0.1, sym=False)
    return window / window.sum()


def statistics(frame, rate):
    """The 1,323 values of one mono frame."""
    frame = np.ravel(frame).astype(float)
    frame = (frame - frame.mean()) / frame.std()
    spectrum, w = np.fft.rfft(frame), weights(len(frame))
    samples = round(len(frame) / rate * 400)
    band_variance, envelopes = [], []
    for gains in cochlear_filters(np.fft.rfftfreq(len(frame), 1 / rate)):
        band = np.fft.irfft(spectrum * gains, len(frame))
        band_variance.append(w @ band**2 + FLOOR / 2)
        envelope = np.sqrt(np.abs(signal.hilbert(band)) ** 2 + FLOOR)
        envelopes.append(signal.resample(envelope**0.3, samples))

    envelopes, w = np.array(envelopes), weights(samples)
    mean = envelopes @ w
    deviation = envelopes - mean[:, None]
    variance = deviation**2 @ w + FLOOR
    skew = deviation**3 @ w / variance**1.5

    tapered = deviation * np.sqrt(w)
    spectra, hz = np.fft.rfft(tapered), np.fft.rfftfreq(samples, 1 / 400)
    power = []
    for centre in np.geomspace(0.5, 200, 20):
        modulated = np.fft.irfft(spectra * half_cosine(hz, centre / 2, centre * 1.5), samples)
        power.append((np.sum(modulated**2, axis=1) + FLOOR) / variance)
    octave = np.log2(np.maximum(hz, 1e-9))
    octaves = [
        np.fft.irfft(spectra * half_cosine(octave, centre - 1, centre + 1), samples)
        for centre in np.log2([3.125, 6.25, 12.5, 25, 50, 100])
    ]

    def correlation(a, b):
        return a @ b / np.sqrt((a @ a + FLOOR) * (b @ b + FLOOR))

    c = [
        correlation(tapered[j], tapered[j + k])
        for k in (1, 2, 3, 5, 8, 11, 16, 21)
        for j in range(32 - k)
    ]
    c1 = [correlation(b[j], b[j + k]) for k in (1, 2) for j in range(32 - k) for b in octaves]
    moments = [band_variance, mean, variance / mean**2, skew]
    return np.concatenate([*moments, np.transpose(power), c, c1], axis=None)
