"""Made-up microphones, so that a model expects hardware other than what recorded its data."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edge_asc.bundle.manifest import Framing
from edge_asc.errors import EdgeAscError
from edge_asc.recipe import Augmentation
from edge_asc.runtime.audiofile import audio_files, open_audio
from edge_asc.runtime.resampling import as_float
from edge_asc.training.signals import log_uniform

# Responses are drawn at these frequencies, and interpolated between them.
GRID_HZ = np.geomspace(20, 24000, 128)
_RIPPLES = 14
_COMPRESSOR_BLOCKS = 25  # a second


def read_responses(folder: Path) -> np.ndarray:
    """The gain in dB of each impulse response in `folder`, as (responses, GRID_HZ).

    The front ends hear band levels, so a response's phase is of no use to them.
    """
    curves = []
    for path in audio_files(folder):
        try:
            with open_audio(path) as audio:
                response = np.concatenate([as_float(block[:, 0]) for block in audio.blocks] or [[]])
            if not 0 < response @ response < np.inf:
                raise EdgeAscError("an impulse response cannot be empty, silent or NaN")
        except EdgeAscError as error:
            raise EdgeAscError(f"{path}: {error}") from error
        length = max(len(response), audio.rate)
        below = np.cumsum(np.abs(np.fft.rfft(response.astype(float), length)) ** 2)
        hz = np.fft.rfftfreq(length, 1 / audio.rate)
        low, high = (np.interp(GRID_HZ * edge, hz, below) for edge in (0.97, 1.03))
        curve = 10 * np.log10((high - low) / GRID_HZ + 1e-30)
        curves.append(np.maximum(curve - curve.max(), -80))
    if not curves:
        raise EdgeAscError(f"no impulse responses in {folder}: it should hold audio files")
    return np.array(curves)


class Microphones:
    def __init__(self, framing: Framing, settings: Augmentation, responses: np.ndarray) -> None:
        self._settings, self._responses, self._framing = settings, responses, framing
        hz = np.fft.rfftfreq(framing.frame_samples, 1 / framing.sample_rate)
        orders = np.arange(1, _RIPPLES + 1)[:, None]
        self._ripples = np.cos(np.pi * orders * np.linspace(0, 1, len(GRID_HZ))) / orders**0.7
        self._hiss = np.random.default_rng(0).standard_normal(4 * len(hz), np.float32)
        self._fine = hz.astype(np.float32)

    def copies(self, samples: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """A frame, (samples, channels), as each of `copies` random microphones would give it."""
        settings = self._settings
        if not settings.copies:
            return
        spectrum = np.fft.rfft(samples.T)
        for _ in range(settings.copies):
            heard = spectrum * self._gains(self._response_db(rng))
            if rng.random() < settings.noise_floor:
                heard += self._noise_floor(heard, rng)
            audio = np.fft.irfft(heard, len(samples)).astype(np.float32, copy=False)
            if rng.random() < settings.compression:
                audio = self._compress(audio, rng)
            yield audio.T

    def _response_db(self, rng: np.random.Generator) -> np.ndarray:
        settings = self._settings
        depth = settings.equalisation_db * rng.random()
        curve = depth * rng.standard_normal(_RIPPLES) @ self._ripples
        if rng.random() < settings.high_pass:
            order = rng.choice([1, 2, 2, 4])
            curve -= 10 * np.log10(1 + (log_uniform(rng, 40, 300) / GRID_HZ) ** (2 * order))
        if rng.random() < settings.band_limit:
            curve -= 10 * np.log10(1 + (GRID_HZ / rng.uniform(4500, 8000)) ** rng.choice([4, 16]))
        if len(self._responses) and rng.random() < settings.responses:
            curve += rng.choice(self._responses)
        return curve

    def _gains(self, curve_db: np.ndarray) -> np.ndarray:
        return np.interp(self._fine, GRID_HZ, 10 ** (curve_db / 20)).astype(np.float32)

    def _noise_floor(self, spectrum: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A microphone's own hiss, 15 to 50 dB below what it hears."""
        bins = spectrum.shape[1]
        starts = rng.integers(2 * bins, size=len(spectrum))
        noise = np.array([self._hiss[at : at + 2 * bins].view(np.complex64) for at in starts])
        noise *= self._gains(-rng.uniform(0, 10) * np.log10(GRID_HZ))
        ratio = np.vdot(spectrum, spectrum).real / np.vdot(noise, noise).real
        return noise * float(np.sqrt(ratio) * 10 ** (-rng.uniform(15, 50) / 20))

    def _compress(self, audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Automatic gain: what is louder than usual is turned down, at a ratio of up to 3."""
        block = self._framing.sample_rate // _COMPRESSOR_BLOCKS
        starts = np.arange(0, audio.shape[1] - block + 1, block)
        power = np.add.reduceat(audio**2, starts, axis=1).sum(axis=0) + 1e-30
        gain = np.maximum(power / np.median(power), 1) ** (-rng.uniform(0, 2 / 3) / 2)
        smooth = np.interp(np.arange(audio.shape[1]), starts + block / 2, gain)
        return audio * smooth.astype(np.float32)
