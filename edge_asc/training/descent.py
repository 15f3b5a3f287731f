"""Gradient descent on the MLP, in NumPy, so that a device can do it with no training library."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edge_asc.recipe import Mlp
from edge_asc.training.network import Layers, activate, outputs, softmax

BATCH = 256


class Examples(NamedTuple):
    inputs: np.ndarray  # (examples, dimensions), standardised
    classes: np.ndarray  # one past the last label stands for unfamiliar sound
    weights: np.ndarray  # how often each is drawn, relative to the others


def random_layers(masks: Layers, rng: np.random.Generator) -> Layers:
    layers = [rng.standard_normal(m.shape, np.float32) * m / np.sqrt(m.sum(axis=0)) for m in masks]
    for layer in layers:
        layer[-1] = 0
    return layers


def gradients(layers: Layers, settings: Mlp, inputs: np.ndarray, targets: np.ndarray) -> Layers:
    """Of the mean cross-entropy. `targets` has a last column for unfamiliar sound, if it is known."""
    *hidden, scores = outputs(layers, settings, inputs)
    labels = scores.shape[1]
    padded = np.zeros_like(targets)
    padded[:, :labels] = scores
    error = (softmax(padded) - targets)[:, :labels] / len(inputs)
    result = []
    for layer, below in zip(layers[:0:-1], hidden[::-1], strict=True):
        active = activate(below, settings)
        result.append(np.vstack([active.T @ error, error.sum(axis=0)]))
        error = error @ layer[:-1].T
        error *= 1 - active**2 if settings.activation == "tanh" else below > 0
    result.append(np.vstack([inputs.T @ error, error.sum(axis=0)]))
    return result[::-1]


def descend(
    start: Layers,
    masks: Layers,
    settings: Mlp,
    examples: Examples,
    steps: int,
    rng: np.random.Generator,
) -> Iterator[Layers]:
    """Yield the weights after each epoch of `steps` AdamW steps, for as long as asked.

    The learning rate is constant and the weights are a running average, so every epoch is as good
    a place to stop as the end of a schedule would be.
    """
    layers, averages = [layer.copy() for layer in start], [layer.copy() for layer in start]
    means, squares = [0 * layer for layer in start], [0 * layer for layer in start]
    draw = _Batches(examples, settings, start[-1].shape[1], rng)
    step = 0
    while True:
        for inputs, targets in draw.epoch(steps):
            step += 1
            rate = settings.learning_rate * min(step / 50, 1)
            slopes = gradients(layers, settings, inputs, targets)
            for state in zip(layers, averages, means, squares, slopes, masks, strict=True):
                layer, average, mean, square, slope, mask = state
                slope *= mask
                mean += 0.1 * (slope - mean)
                square += max(0.01, 1 / step) * (slope * slope + 1e-16 - square)
                layer -= rate * (mean / np.sqrt(square) + settings.weight_decay * layer)
                average += 8 / (step + 7) * (layer - average)
        yield [average.copy() for average in averages]


class _Batches:
    """Random batches with smoothed labels, mixup and feature noise."""

    def __init__(
        self, examples: Examples, settings: Mlp, labels: int, rng: np.random.Generator
    ) -> None:
        self._examples, self._settings, self._rng = examples, settings, rng
        self._cumulative = np.cumsum(examples.weights)
        self._targets = np.eye(labels + bool(settings.unfamiliar), dtype=np.float32)
        self._targets[:labels, :labels] *= 1 - settings.label_smoothing
        self._targets[:labels, :labels] += settings.label_smoothing / labels
        self._noise = rng.standard_normal((16 * BATCH, examples.inputs.shape[1]), np.float32)
        self._noise *= settings.feature_noise

    def epoch(self, steps: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rng, mixup = self._rng, self._settings.mixup
        for _ in range(steps):
            drawn = np.searchsorted(
                self._cumulative, rng.random(BATCH) * self._cumulative[-1], "right"
            )
            inputs = self._examples.inputs[drawn]
            targets = self._targets[self._examples.classes[drawn]]
            if mixup:
                share = rng.beta(mixup, mixup, (BATCH, 1)).astype(np.float32)
                inputs += share * (inputs[::-1] - inputs)
                targets += share * (targets[::-1] - targets)
            at = rng.integers(len(self._noise) - BATCH)
            yield inputs + self._noise[at : at + BATCH], targets
