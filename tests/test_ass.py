"""The auditory summary statistics: known values, properties, and the literal oracle."""

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from edge_asc.frontend import ass
from tests import oracle_ass

RATE = 22050
TIME = np.arange(2 * RATE) / RATE


def centre_hz(band):
    """Evenly spaced in ERB; rounded so that the frame holds whole cycles."""
    edges = np.geomspace(20 + 228.8455, 10_000 + 228.8455, 32) - 228.8455
    return round(edges[band] * 2) / 2


def tone(band, envelope=1.0):
    """A tone at a band's centre, whose envelope after compression is `envelope`."""
    return envelope ** (1 / 0.3) * np.sin(2 * np.pi * centre_hz(band) * TIME)


def noise(seed):
    return np.random.default_rng(seed).standard_normal(len(TIME))


def parts(frame):
    values = ass.statistics(frame, RATE)
    return {name: values[where] for name, where in ass.PARTS.items()}


def test_counts_are_those_of_the_paper():
    assert [len(part) for part in parts(noise(0)).values()] == [32, 32, 32, 32, 640, 189, 366]


@pytest.mark.parametrize("band", [3, 16, 30])
def test_a_steady_tone_fills_one_band_and_does_not_move(band):
    found = parts(tone(band))
    assert found["band_variance"] == pytest.approx(np.eye(32)[band], abs=1e-3)
    assert found["envelope_mean"][band] == pytest.approx(np.sqrt(2) ** 0.3, rel=1e-3)
    assert found["envelope_variance"][band] < 1e-8


def test_the_bands_share_out_all_the_power():
    frame = sum(np.sin(2 * np.pi * hz * TIME) for hz in (10, 50, 333, 1234, 5000, 9900))
    assert parts(frame)["band_variance"].sum() == pytest.approx(1, abs=0.01)


def test_a_sinusoidal_envelope_has_its_depth_and_rate():
    found = parts(tone(25, 1 + 0.4 * np.sin(2 * np.pi * 8.5 * TIME)))
    assert found["envelope_variance"][25] == pytest.approx(0.4**2 / 2, rel=0.02)
    assert found["envelope_skew"][25] == pytest.approx(0, abs=0.03)
    power = found["modulation_power"].reshape(32, 20)[25]
    assert ass.MODULATION_HZ[power.argmax()] == pytest.approx(8.5, abs=0.1)
    assert power.max() == pytest.approx(1, abs=0.03)


def test_skew_of_two_harmonics():
    phase = 2 * np.pi * 10 * TIME  # cos x + cos 2x has variance 1 and third moment 3/4
    found = parts(tone(28, 1 + 0.2 * (np.cos(phase) + np.cos(2 * phase))))
    assert found["envelope_skew"][28] == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("shift", [0, np.pi / 3, np.pi / 2, np.pi])
def test_correlations_are_the_cosine_of_the_phase_between_envelopes(shift):
    phase = 2 * np.pi * 12.5 * TIME
    found = parts(tone(26, 1 + 0.3 * np.sin(phase)) + tone(28, 1 + 0.3 * np.sin(phase + shift)))
    pair = 31 + 26  # after the 31 pairs of neighbours
    assert found["envelope_correlation"][pair] == pytest.approx(np.cos(shift), abs=0.02)
    assert found["c1_correlation"].reshape(-1, 6)[pair, 2] == pytest.approx(np.cos(shift), abs=0.02)


def test_noise_has_the_moments_of_a_compressed_rayleigh_envelope():
    from scipy.stats import weibull_min

    mean, variance, skew = weibull_min(2 / 0.3).stats("mvs")
    found = [parts(noise(seed)) for seed in range(20)]
    narrow = slice(1, 8)  # bands whose envelopes lose little at 400 Hz
    average = {name: np.mean([each[name][narrow] for each in found]) for name in ass.PARTS}
    assert average["envelope_variance"] == pytest.approx(variance / mean**2, rel=0.05)
    assert average["envelope_skew"] == pytest.approx(skew, abs=0.06)


@given(st.integers(0, 99), st.floats(-80, 40), st.floats(-10, 10))
def test_gain_and_offset_do_not_matter(seed, decibels, offset):
    changed = (noise(seed) + offset) * 10 ** (decibels / 20)
    expected = ass.statistics(noise(seed), RATE)
    assert np.allclose(ass.statistics(changed, RATE), expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("frame", [TIME * 0, tone(10), np.eye(1, len(TIME), 9000)[0]])
@pytest.mark.parametrize("rate", [8000, RATE, 48000])
def test_degenerate_frames_can_be_logged(frame, rate):
    values = ass.statistics(frame, rate)
    assert np.isfinite(values).all()
    assert (values[: ass.PARTS["envelope_variance"].stop] > 0).all()
    assert (values[ass.PARTS["modulation_power"]] > 0).all()


def assert_matches_oracle(frame):
    found, expected = ass.statistics(frame, RATE), oracle_ass.statistics(frame, RATE)
    for name, where in ass.PARTS.items():
        if name.endswith(("skew", "correlation")):
            assert np.abs(found[where] - expected[where]).mean() < 0.015, name
        else:
            assert np.abs(10 * np.log10(found[where] / expected[where])).mean() < 0.06, name


def test_generated_sound_matches_the_oracle():
    assert_matches_oracle(noise(1) * (1.1 + np.sin(2 * np.pi * 3 * TIME)) + tone(12))


def test_real_clips_match_the_oracle(data):
    paths = sorted((data / "tau-clips").glob("*.flac"))
    assert paths
    for path in paths:
        audio, rate = soundfile.read(path, frames=96_000)
        assert_matches_oracle(soxr.resample(audio[:, 0], rate, RATE))
