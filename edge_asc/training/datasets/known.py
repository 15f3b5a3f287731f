"""What is known of the public sets: how they name files, their labels, groups and licences."""

import re
from typing import NamedTuple

from edge_asc.training.datasets.clips import Clip, plain

# scene-city-location-segment[-second]-device
TAU_NAME = re.compile(
    r"[a-z_]+-(?P<recording>[a-z]+-\d+)-\d+(?P<second>-\d+)?-(?P<device>[a-z]\d*)"
)
# recording_start_end, in seconds
TUT_NAME = re.compile(r"(?P<recording>.*\d)_(?P<start>\d{1,5})_(?P<end>\d{1,5})")
# fold-recording-take[-class]
ESC_NAME = re.compile(r"(?P<fold>[1-5])-(?P<recording>\d+)-[a-z](?P<target>-\d+)?")

TUT_GROUPS = {
    "indoor": "cafe/restaurant grocery_store home library metro_station office",
    "outdoor": "beach city_center forest_path park residential_area",
    "transportation": "bus car train tram",
}
TAU_GROUPS = {
    "indoor": "airport metro_station shopping_mall",
    "outdoor": "park public_square street_pedestrian street_traffic",
    "transportation": "bus metro tram",
}
TUT, TAU = (
    {label: group for group, labels in groups.items() for label in labels.split()}
    for groups in (TUT_GROUPS, TAU_GROUPS)
)
SCENES = TUT | TAU | {group: group for group in TAU_GROUPS}
LITIS = {
    "avion", "bus", "busystreet", "cafe", "car", "hall", "hallgare", "kidgame", "market",
    "metro-paris", "metro-rouen", "poolhall", "quietstreet", "restaurant", "ruepietonne", "shop",
    "train-ter", "train-tgv", "tubestation",
}  # fmt: skip


class Known(NamedTuple):
    name: str
    licence: str


_TAMPERE = "Non-commercial use only (Tampere University)"
TUT_2016 = Known("TUT Acoustic Scenes 2016", _TAMPERE)
TUT_2017 = Known("TUT Acoustic Scenes 2017", _TAMPERE)
TAU_2019 = Known("TAU Urban Acoustic Scenes 2019", _TAMPERE)
TAU_2019_MOBILE = Known("TAU Urban Acoustic Scenes 2019 Mobile", _TAMPERE)
TAU_2020_MOBILE = Known("TAU Urban Acoustic Scenes 2020 Mobile", _TAMPERE)
TAU_2020_3CLASS = Known("TAU Urban Acoustic Scenes 2020 3Class", _TAMPERE)
TAU_2022_MOBILE = Known("TAU Urban Acoustic Scenes 2022 Mobile", _TAMPERE)
LITIS_ROUEN = Known("LITIS Rouen", "The terms of the LITIS Rouen data set")
ESC_10 = Known("ESC-10", "CC BY 3.0 (Piczak 2015)")
ESC_50 = Known("ESC-50", "CC BY-NC 3.0 (Piczak 2015)")


def name_fields(stem: str) -> dict[str, str]:
    """What a file name in a public set's style tells: `recording`, maybe `device` or `fold`."""
    stem = stem.lower()
    found = TAU_NAME.fullmatch(stem) or TUT_NAME.fullmatch(stem) or ESC_NAME.fullmatch(stem)
    return found.groupdict() if found else {}


def litis_label(stem: str) -> str | None:
    """All of the name before its number, so that `busystreet3` is never taken for `bus`."""
    label = re.split(r"\d", stem.lower())[0].rstrip("-_ ")
    return label if label in LITIS and label != stem.lower() else None


def scene_groups(labels: list[str]) -> dict[str, str]:
    """The usual groups, if every label is a TUT or TAU scene."""
    groups = {label: SCENES[plain(label)] for label in labels if plain(label) in SCENES}
    return groups if len(groups) == len(labels) else {}


def recognise(clips: list[Clip], labels: list[str]) -> Known | None:
    """The public set that these clips are from, going by labels and file names."""
    stem, names = clips[0].path.stem.lower(), set(labels)
    if found := TAU_NAME.fullmatch(stem):
        if names <= set(TAU_GROUPS):
            return TAU_2020_3CLASS
        if names <= set(TAU):
            devices = {clip.device for clip in clips}
            if found["second"]:
                return TAU_2022_MOBILE
            if devices <= {"a", "b", "c"}:
                return TAU_2019 if devices == {"a"} else TAU_2019_MOBILE
            return TAU_2020_MOBILE
    if (found := TUT_NAME.fullmatch(stem)) and names <= set(TUT):
        return {30: TUT_2016, 10: TUT_2017}.get(int(found["end"]) - int(found["start"]))
    if found := ESC_NAME.fullmatch(stem):
        return ESC_10 if len(labels) == 10 else ESC_50 if found["target"] else None
    if all(litis_label(clip.path.stem) == clip.label for clip in clips) and not names <= set(
        SCENES
    ):
        return LITIS_ROUEN
    return None
