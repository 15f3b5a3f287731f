"""Confidence, set on simulated held-out clips."""

import numpy as np
import pytest

from edge_asc.bundle.manifest import Smoothing
from edge_asc.training.mlp.calibration import HeldOut, calibrate
from edge_asc.training.mlp.network import softmax

FRAMES, WINDOW = 12, 6


def simulated(seed, boldness, clips=1000, misjudged=0):
    """Each clip has an error of its own, which its frames share. Some are of another class."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(5, size=clips)
    scores = 2 * np.eye(5)[classes, None] + rng.standard_normal((clips, 1, 5))
    wrong = round(misjudged * clips)
    scores[:wrong] = 20 * np.eye(5)[classes[:wrong] - 1, None]
    scores = scores + rng.standard_normal((clips, FRAMES, 5))
    return HeldOut(softmax(boldness * scores).reshape(-1, 5), np.full(clips, FRAMES), classes)


@pytest.mark.parametrize(("boldness", "misjudged"), [(0.5, 0), (2, 0), (1, 0.03)])
def test_confidence_matches_accuracy_on_fresh_clips(boldness, misjudged):
    smoothing, _ = calibrate(simulated(0, boldness, misjudged=misjudged), Smoothing(), WINDOW)
    for frames in (1, WINDOW, FRAMES):
        fresh = simulated(1, boldness, 5000, misjudged).stretches(frames)
        confidence = fresh.pooled(smoothing).max(axis=1).mean()
        assert confidence == pytest.approx(fresh.accuracy(), abs=0.04)


def test_about_a_tenth_of_clips_are_close_calls():
    smoothing, thresholds = calibrate(simulated(0, 1), Smoothing(), WINDOW)
    second, best = np.sort(simulated(1, 1).stretches().pooled(smoothing))[:, -2:].T
    assert np.mean(best - second < thresholds.margin) == pytest.approx(0.1, abs=0.04)
