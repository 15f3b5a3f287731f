"""A loaded model, for whole clips and for streams."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from edge_asc.bundle.manifest import Manifest
from edge_asc.runtime.engines import Engine
from edge_asc.runtime.framing import Frame, Framer, as_block
from edge_asc.runtime.smoothing import Result, decide, evidence, pool


class Model:
    """Made by `edge_asc.load`. Use one model on one thread at a time."""

    def __init__(self, manifest: Manifest, engine: Engine, runtime: str) -> None:
        self.manifest = manifest
        self.engine = engine  # one frame's samples to its probabilities
        self.runtime = runtime

    @property
    def labels(self) -> list[str]:
        return self.manifest.labels

    def classify(self, audio: np.ndarray, rate: int, *, channel: int | None = None) -> Result:
        """One answer for a clip: (samples,) or (samples, channels), float or integer."""
        block = as_block(audio)
        return self.classify_blocks([block], rate, block.shape[1], channel=channel)

    def classify_blocks(
        self, blocks: Iterable[np.ndarray], rate: int, channels: int, *, channel: int | None = None
    ) -> Result:
        """One answer for a clip of any length, in constant memory. Silent frames have no say."""
        total = np.zeros(len(self.labels))
        frames = heard = 0
        power = 0.0
        for frame in Framer(self.manifest.framing, rate, channels, channel).clip(blocks):
            frames += 1
            power += 10 ** (frame.level_dbfs / 10)
            if (found := self.weigh(frame)) is not None:
                total += found
                heard += 1
        level = 10 * math.log10(power / frames)
        if not heard:
            return Result("silent", level)
        return decide(self.manifest, pool(total, heard, self.manifest.smoothing), level)

    def stream(self, rate: int, channels: int = 1, *, channel: int | None = None) -> "Stream":
        return Stream(self, Framer(self.manifest.framing, rate, channels, channel))

    def weigh(self, frame: Frame) -> np.ndarray | None:
        """The evidence that a frame gives for each label, or None if it is silent."""
        if frame.level_dbfs < self.manifest.thresholds.silent_dbfs:
            return None
        return evidence(self.engine(frame.samples), self.manifest.smoothing)


class Stream:
    """A result per hop, each smoothed over the last few seconds."""

    def __init__(self, model: Model, framer: Framer) -> None:
        self._model, self._framer = model, framer
        self._recent: deque[tuple[float, np.ndarray]] = deque()
        self._total = np.zeros(len(model.labels))

    def push(self, block: np.ndarray) -> list[Result]:
        """The results that `block` completes. It may have any length, and is not kept."""
        if self._framer.gather(block):
            return []
        return [self._hear(frame) for frame in self._framer.frames(block)]

    def flush(self) -> list[Result]:
        """Call at the end of the input: the resampler may be holding back one last result."""
        return [self._hear(frame) for frame in self._framer.flush()]

    def skip(self, samples: int) -> None:
        """Say that so many samples were lost. No frame joins the two sides of the gap."""
        self._framer.skip(samples)

    def _hear(self, frame: Frame) -> Result:
        manifest = self._model.manifest
        found = self._model.weigh(frame)
        if found is None:
            return Result("silent", frame.level_dbfs, frame.start)
        horizon = frame.start - manifest.smoothing.seconds + manifest.framing.hop_seconds / 2
        while self._recent and self._recent[0][0] <= horizon:
            self._total -= self._recent.popleft()[1]
        self._recent.append((frame.start, found))
        self._total += found
        pooled = pool(self._total, len(self._recent), manifest.smoothing)
        return decide(manifest, pooled, frame.level_dbfs, frame.start)
