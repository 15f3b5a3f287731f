"""Recipes: TOML files that say how to build a model. docs/training.md explains each setting.

A table's keys are the fields of its class here. An unknown key, or a value of the wrong type or
out of range, is an error.
"""

import os
import tomllib
from copy import copy
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from edge_asc.bundle.manifest import Framing
from edge_asc.errors import EdgeAscError

BUILT_IN = Path(__file__).parent / "recipes"

Table = TypeVar("Table")


def setting(default: Any, low: float, high: float) -> Any:
    """A number, or a collection of numbers, from `low` to `high`."""
    return field(default_factory=lambda: copy(default), metadata={"range": (low, high)})


@dataclass(frozen=True)
class Audio:
    sample_rate: int = setting(16000, 8000, 48000)
    frame_seconds: float = setting(1.5, 0.5, 10)
    hop_seconds: float = setting(0.975, 0.05, 10)
    min_input_rate: int = setting(16000, 4000, 48000)
    smoothing_seconds: float = setting(10.0, 0, 3600)


@dataclass(frozen=True)
class Bands:
    bands: int = setting(26, 10, 64)
    low_hz: float = setting(27.5, 20, 1000)
    high_hz: float = setting(3587.0, 2000, 20000)


@dataclass(frozen=True)
class Ems(Bands):
    modulation_band_hz: int = setting(3, 2, 15)
    dct: int = setting(10, 1, 15)


@dataclass(frozen=True)
class Binaural(Ems):
    lags: int = setting(512, 64, 2048)
    cepstrum: int = setting(199, 1, 1024)


@dataclass(frozen=True)
class Texture(Bands):
    """The front end of `edge`."""


@dataclass(frozen=True)
class Ass:
    """The auditory summary statistics are as published, and have no settings."""


@dataclass(frozen=True)
class Mlp:
    split: dict[str, int] = setting({}, 1, 4096)  # first-layer units for each kind of feature
    hidden: list[int] = setting([], 1, 4096)
    activation: str = "relu"
    max_parameters: int = setting(0, 0, 10**7)  # the first hidden layer narrows to fit; 0 for any
    epochs: int = setting(30, 1, 10000)
    learning_rate: float = setting(0.003, 1e-6, 1)
    weight_decay: float = setting(0.0, 0, 10)
    label_smoothing: float = setting(0.0, 0, 0.9)
    bag: int = setting(1, 1, 64)  # frames of one clip that are judged together
    gate: int = setting(0, 0, 256)  # units that learn to tell tones, noise and hum from scenes


@dataclass(frozen=True)
class LdaSvm:
    log: bool = True
    standardise: bool = True
    shrinkage: bool = True
    within_recording: float = setting(0.1, 0.001, 1)
    c: float = setting(2.0, 1e-6, 1e6)
    gamma: float = setting(4.0, 1e-6, 1e6)


@dataclass(frozen=True)
class Augmentation:
    copies: int = setting(0, 0, 64)  # of each frame, each through another made-up microphone
    fine_structure: float = setting(0.0, 0, 10)  # how strongly to distrust it
    places: float = setting(0.0, 0, 10)  # how strongly to distrust what sets one clip apart
    jitter: float = setting(0.0, 0, 10)  # noise on each feature, in its standard deviations
    equalisation_db: float = setting(5.0, 0, 40)
    high_pass: float = setting(0.8, 0, 1)  # this and the rest: how often it is applied
    housing: float = setting(0.7, 0, 1)
    band_limit: float = setting(0.2, 0, 1)
    noise_floor: float = setting(0.1, 0, 1)
    compression: float = setting(0.1, 0, 1)
    responses: float = setting(0.9, 0, 1)


FRONTENDS = {"ems": Ems, "binaural": Binaural, "texture": Texture, "ass": Ass}
CLASSIFIERS = {"mlp": Mlp, "lda-svm": LdaSvm}


@dataclass(frozen=True)
class Recipe:
    name: str
    audio: Audio
    frontend: Bands | Ass
    classifier: Mlp | LdaSvm
    augmentation: Augmentation

    def __post_init__(self) -> None:
        for holds, rule in _rules(self):
            if not holds:
                raise ValueError(rule)

    @property
    def framing(self) -> Framing:
        rate = self.audio.sample_rate
        return Framing(
            sample_rate=rate,
            frame_samples=round(self.audio.frame_seconds * rate),
            hop_samples=round(self.audio.hop_seconds * rate),
            channels=2 if isinstance(self.frontend, Binaural) else 1,
            min_input_rate=self.audio.min_input_rate,
        )

    @property
    def window(self) -> int:
        """How many frames a stream smooths over."""
        return max(round(self.audio.smoothing_seconds / self.audio.hop_seconds), 1)

    def to_dict(self) -> dict[str, Any]:
        """Every setting, defaults too, so that a stored recipe never changes its meaning."""
        kinds = {kind: name for name, kind in (FRONTENDS | CLASSIFIERS).items()}
        return {
            "name": self.name,
            "audio": vars(self.audio),
            "frontend": {"kind": kinds[type(self.frontend)], **vars(self.frontend)},
            "classifier": {"kind": kinds[type(self.classifier)], **vars(self.classifier)},
            "augmentation": vars(self.augmentation),
        }

    @classmethod
    def from_dict(cls, tables: dict[str, Any], source: str) -> "Recipe":
        try:
            _check_keys(tables, [each.name for each in fields(cls)], "the recipe")
            return cls(
                name=str(tables["name"]),
                audio=_read(Audio, tables.get("audio", {}), "audio"),
                frontend=_read_kind(FRONTENDS, tables["frontend"], "frontend"),
                classifier=_read_kind(CLASSIFIERS, tables["classifier"], "classifier"),
                augmentation=_read(Augmentation, tables.get("augmentation", {}), "augmentation"),
            )
        except KeyError as error:
            raise EdgeAscError(f"{source}: the recipe lacks {error}") from error
        except (ValueError, TypeError) as error:
            raise EdgeAscError(f"{source}: {error}") from error


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_recipe(recipe: str | os.PathLike[str]) -> Recipe:
    """A built-in recipe by name, or a TOML file, which may start from one with `extends`."""
    return Recipe.from_dict(_tables(recipe), str(recipe))


def _tables(recipe: str | os.PathLike[str]) -> dict[str, Any]:
    names = built_in_recipes()
    path = BUILT_IN / f"{recipe}.toml" if recipe in names else Path(recipe)
    if not path.is_file():
        raise EdgeAscError(f"no recipe '{recipe}': give a TOML file or one of {', '.join(names)}")
    try:
        tables = {"name": path.stem, **tomllib.loads(path.read_text("utf-8-sig"))}
    except ValueError as error:
        raise EdgeAscError(f"{path} is not valid TOML in UTF-8: {error}") from error
    if (parent := tables.pop("extends", None)) is None:
        return tables
    if parent not in names:
        raise EdgeAscError(f"{path}: extends must be one of {', '.join(names)}, not '{parent}'")
    base = _tables(parent)
    return base | {
        key: base.get(key, {}) | value if isinstance(value, dict) and key != "name" else value
        for key, value in tables.items()
    }


def _check_keys(table: dict[str, Any], known: list[str], where: str) -> None:
    for key in table:
        if key not in known:
            raise ValueError(f"{where} has no setting '{key}'; it has {', '.join(known) or 'none'}")


def _read_kind(kinds: dict[str, Any], table: dict[str, Any], where: str) -> Any:
    if not isinstance(table, dict) or table.get("kind") not in kinds:
        raise ValueError(f"[{where}] needs a kind: one of {', '.join(kinds)}")
    return _read(kinds[table["kind"]], {k: v for k, v in table.items() if k != "kind"}, where)


def _read(kind: type[Table], table: dict[str, Any], where: str) -> Table:
    if not isinstance(table, dict):
        raise TypeError(f"[{where}] must be a table")
    defaults = vars(kind())
    ranges = {each.name: each.metadata.get("range") for each in fields(kind)}  # type: ignore[arg-type]
    _check_keys(table, list(defaults), f"[{where}]")
    values = {}
    for key, value in table.items():
        wanted = type(defaults[key])
        if type(value) is not wanted and (wanted, type(value)) != (float, int):
            raise TypeError(f"[{where}] {key} must be of type {wanted.__name__}, not {value!r}")
        if limits := ranges[key]:
            numbers = value.values() if wanted is dict else value if wanted is list else [value]
            allowed = (float, int) if wanted is float else (int,)
            if not all(type(n) in allowed and limits[0] <= n <= limits[1] for n in numbers):
                raise ValueError(f"[{where}] {key} must be from {limits[0]} to {limits[1]}")
        values[key] = wanted(value)
    return kind(**values)


def _rules(recipe: Recipe) -> list[tuple[bool, str]]:
    """What settings demand of each other."""
    audio, frontend, classifier = recipe.audio, recipe.frontend, recipe.classifier
    rules = [
        (audio.hop_seconds <= audio.frame_seconds, "a hop cannot be longer than a frame"),
        (
            isinstance(frontend, Ass) == isinstance(classifier, LdaSvm),
            "the ass front end and the lda-svm classifier go only with each other",
        ),
    ]
    if isinstance(frontend, Bands):
        rules += [
            (audio.sample_rate % 800 == 0, "sample_rate must be a multiple of 800"),
            (round(audio.frame_seconds * 100, 6) % 1 == 0, "a frame must be a multiple of 0.01 s"),
            (frontend.high_hz <= 0.45 * audio.sample_rate, "high_hz is over 0.45 x sample_rate"),
        ]
    if isinstance(frontend, Texture):
        rules += [(frontend.bands >= 16, "the texture front end needs at least 16 bands")]
    if isinstance(frontend, Ems):
        most = min(frontend.bands, 30 // frontend.modulation_band_hz)
        rules += [(frontend.dct <= most, f"with these bands, dct can be {most} at most")]
    if isinstance(frontend, Binaural):
        rules += [
            (frontend.lags % 16 == 0, "lags must be a multiple of 16"),
            (frontend.cepstrum <= frontend.lags // 2, "cepstrum can be half of lags at most"),
        ]
    if isinstance(classifier, Mlp):
        rules += [
            (classifier.activation in ("relu", "tanh"), "activation must be relu or tanh"),
            (bool(classifier.split or classifier.hidden), "the MLP needs a hidden layer"),
        ]
    return rules
