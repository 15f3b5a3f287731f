"""Paniagua et al. (2020) read literally, in SciPy, at the audio's own rate.

It shares no code with the package. The tests hold the graphs to it, and the benchmark times it.
"""

from functools import cache

import numpy as np
from scipy import fft, signal

FLOOR = 1e-14


@cache
def gammatones(rate):
    """Impulse responses of the 26 filters, each with unit gain at its centre."""
    erbs = np.linspace(*21.4 * np.log10(1 + 0.00437 * np.array([27.5, 3587])), 26)
    responses = []
    for centre in (10 ** (erbs / 21.4) - 1) / 0.00437:
        width = 1.019 * 24.7 * (4.37 * centre / 1000 + 1)
        t = np.arange(round(4 * rate / width)) / rate
        response = t**3 * np.exp(-2 * np.pi * width * t) * np.cos(2 * np.pi * centre * t)
        responses.append(response / abs(response @ np.exp(-2j * np.pi * centre * t)))
    return responses


@cache
def low_pass(rate):
    return signal.butter(5, 80, fs=rate, output="sos")


def frames(audio, rate):
    """Frames of 1.5 s with 35 % overlap, each with zero mean and unit power."""
    length = round(1.5 * rate)
    for start in range(0, len(audio) - length + 1, round(0.975 * rate)):
        frame = audio[start : start + length].astype(float)
        frame -= frame.mean(axis=0)
        yield frame / np.sqrt(np.mean(frame**2))


def spectrum(frame, rate, band_hz=3):
    """The log LTAS, (26,), and the log modulation bands, (26, 30 / band_hz)."""
    envelopes = []
    for response in gammatones(rate):
        band = signal.oaconvolve(frame, response)[: len(frame)]
        envelopes.append(signal.sosfilt(low_pass(rate), np.abs(band))[:: rate // 200])
    power = np.abs(fft.rfft(envelopes)) ** 2 / 300**2
    hz = np.arange(151) * 200 / 300
    edges = range(0, 30, band_hz)
    bands = [power[:, (hz > low) & (hz <= low + band_hz)].sum(axis=1) for low in edges]
    return np.log(power[:, 0] + FLOOR), np.log(np.transpose(bands) + FLOOR)


def features(frame, rate, band_hz=3):
    ltas, modulation = spectrum(frame, rate, band_hz)
    return np.concatenate([ltas, fft.dctn(modulation, norm="ortho")[:10, :10].ravel()])


def cepstrum(frame, lags=512):
    """Coefficients 1 to 199 of the power cepstrum of a stereo frame's cross-correlation."""
    left, right = frame.T
    zero = len(frame) - 1
    around = signal.correlate(right, left)[zero - lags // 2 : zero + lags // 2] / len(frame)
    return np.abs(fft.ifft(np.log(np.abs(fft.fft(around)) ** 2 + FLOOR)))[1:200] ** 2
