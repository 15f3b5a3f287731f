"""Blocks of any size in, a model's frames out. Training and listening both cut audio here."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from edge_asc.bundle.manifest import Framing
from edge_asc.errors import EdgeAscError
from edge_asc.runtime.resampling import Resampler, as_float

MIN_CLIP_SECONDS = 0.5
MAX_RATE = 768_000
MAX_CHANNELS = 64
FLOOR_DBFS = -150.0  # stands for digital silence, as JSON has no infinity

_CHUNK_VALUES = 2**17
_RETRY_SECONDS = 0.04  # soxr gives its output in bursts, so asking it more often is wasted


class Frame(NamedTuple):
    start: float  # seconds into the stream
    samples: np.ndarray  # float32 (frame_samples, channels), mean removed
    level_dbfs: float


def as_block(audio: np.ndarray) -> np.ndarray:
    """`audio` as (samples, channels)."""
    audio = np.asarray(audio)
    if audio.ndim not in (1, 2):
        raise EdgeAscError(f"audio must be (samples,) or (samples, channels), not {audio.shape}")
    return audio[:, None] if audio.ndim == 1 else audio


class Framer:
    """Cuts one stream. A mono model gets each frame's loudest channel, or `channel` (from 1)."""

    def __init__(
        self, framing: Framing, rate: int, channels: int = 1, channel: int | None = None
    ) -> None:
        _check_source(framing, rate, channels, channel)
        self._framing, self._rate, self._channels = framing, int(rate), channels
        self._heard = slice(channel - 1, channel) if channel else slice(None)
        self._window = np.empty((1 if channel else channels, framing.frame_samples), np.float32)
        self._weights = np.full(framing.frame_samples, 1 / framing.frame_samples, np.float32)
        self._position = 0  # input samples, lost ones too
        self._restart()

    def _restart(self) -> None:
        target = self._framing.sample_rate
        self._resampler = (
            Resampler(self._rate, target, len(self._window)) if self._rate != target else None
        )
        self._origin = self._position / self._rate
        self._count = self._filled = 0  # frames since the origin; samples in the window
        self._gathered: list[bytes] = []
        self._dtype: np.dtype | None = None
        self._shape: tuple[int, ...] = ()
        self._wanted = 0  # input samples to go before a frame can be due

    def gather(self, block: np.ndarray) -> bool:
        """Put aside a block that is like the last and completes no frame; say whether it was.

        This is all that most small blocks cost. `frames` takes the others.
        """
        if (
            type(block) is np.ndarray
            and block.dtype is self._dtype
            and block.shape == self._shape
            and len(block) < self._wanted
        ):
            self._wanted -= len(block)
            self._gathered.append(block.tobytes())
            return True
        return False

    def frames(self, block: np.ndarray) -> Iterator[Frame]:
        """The frames that `block` completes."""
        block = np.asarray(block)
        audio = as_block(block)
        if audio.shape[1] != self._channels:
            raise EdgeAscError(
                f"a block of shape {block.shape} is not (samples, {self._channels}), "
                "as this stream was opened"
            )
        yield from self._take_gathered()
        yield from self._take(audio)
        self._dtype, self._shape = block.dtype, block.shape
        missing = (self._framing.frame_samples - self._filled) / self._framing.sample_rate
        wait = max(missing, _RETRY_SECONDS) if self._resampler else missing
        self._wanted = math.floor(wait * self._rate)

    def flush(self) -> Iterator[Frame]:
        """The frames still held back at the end of the input. A last partial frame is dropped."""
        yield from self._drain()
        self._restart()

    def skip(self, samples: int) -> None:
        """Pass over audio that was lost. No frame joins the two sides; `start` stays true."""
        self._position += samples + len(self._pop_gathered())
        self._restart()

    def clip(self, blocks: Iterable[np.ndarray]) -> Iterator[Frame]:
        """Every frame of a whole clip. One that is shorter than a frame is repeated to fill it."""
        for block in blocks:
            yield from self.frames(block)
        yield from self._drain()
        if self._count:
            return
        seconds = self._position / self._rate
        if seconds < MIN_CLIP_SECONDS:
            raise EdgeAscError(
                f"too short: {seconds:.2f} s of audio, and at least {MIN_CLIP_SECONDS} s is needed"
            )
        repeats = np.arange(self._filled, self._framing.frame_samples) % self._filled
        yield from self._fill(self._window[:, repeats].T)

    def _drain(self) -> Iterator[Frame]:
        yield from self._take_gathered()
        if self._resampler:
            yield from self._fill(self._resampler.flush())

    def _pop_gathered(self) -> np.ndarray:
        audio = np.frombuffer(b"".join(self._gathered), self._dtype)
        self._gathered.clear()
        return audio.reshape(-1, self._channels)

    def _take_gathered(self) -> Iterable[Frame]:
        return self._take(self._pop_gathered()) if self._gathered else ()

    def _take(self, audio: np.ndarray) -> Iterator[Frame]:
        step = _CHUNK_VALUES // self._channels
        for begin in range(0, len(audio), step):
            chunk = as_float(audio[begin : begin + step, self._heard])
            if audio.dtype.kind == "f" and not math.isfinite(np.vdot(chunk, chunk)):
                self.skip(len(audio) - begin)
                raise EdgeAscError("the audio has NaN, infinite or absurdly large samples")
            self._position += len(chunk)
            yield from self._fill(self._resampler.push(chunk) if self._resampler else chunk)

    def _fill(self, audio: np.ndarray) -> Iterator[Frame]:
        length, hop = self._framing.frame_samples, self._framing.hop_samples
        while len(audio):
            room = min(length - self._filled, len(audio))
            self._window[:, self._filled : self._filled + room] = audio[:room].T
            audio = audio[room:]
            self._filled += room
            if self._filled == length:
                frame = self._cut()
                self._window[:, : length - hop] = self._window[:, hop:]
                self._filled -= hop
                self._count += 1
                yield frame

    def _cut(self) -> Frame:
        # Taking off the first sample before the mean makes a constant signal exactly zero.
        samples = self._window - self._window[:, :1]
        energies = []
        for row in samples:
            row -= row.dot(self._weights)
            energies.append(float(row.dot(row)))
        energy = max(energies)
        if self._framing.channels == 1:
            samples = samples[energies.index(energy), None]
        level = 10 * math.log10(energy / samples.shape[1] + 10 ** (FLOOR_DBFS / 10))
        return Frame(self._origin + self._count * self._framing.hop_seconds, samples.T, level)


def _check_source(framing: Framing, rate: int, channels: int, channel: int | None) -> None:
    if not 0 < rate <= MAX_RATE or rate != int(rate):
        raise EdgeAscError(f"the sample rate must be a whole number up to {MAX_RATE}, not {rate}")
    if rate < framing.min_input_rate:
        raise EdgeAscError(
            f"a sample rate of {rate} Hz is too low for this model, "
            f"which needs at least {framing.min_input_rate} Hz"
        )
    if not 1 <= channels <= MAX_CHANNELS:
        raise EdgeAscError(
            f"audio must be (samples, channels) with 1 to {MAX_CHANNELS} channels, not {channels}"
        )
    if framing.channels == 2 and (channels != 2 or channel):
        got = "one channel was chosen" if channel else f"the audio has {channels}"
        got = "the audio is mono" if channels == 1 else got
        raise EdgeAscError(f"this binaural model needs two channels (stereo), but {got}")
    if channel is not None and not 1 <= channel <= channels:
        raise EdgeAscError(f"there is no channel {channel}: the audio has channels 1 to {channels}")
