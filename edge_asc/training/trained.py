"""A trained model, as `train` leaves it. A bundle holds all of this too, so it opens as one."""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_asc.bundle.manifest import Manifest
from edge_asc.bundle.reading import SVM, Bundle
from edge_asc.errors import EdgeAscError
from edge_asc.frontend.extractor import build_frontend
from edge_asc.graph.description import Graph
from edge_asc.recipe import Mlp, Recipe
from edge_asc.training.mlp.network import WEIGHTS, Network
from edge_asc.training.mlp.quantisation import add_classifier, add_standardisation

TRAINED_ON = "clips.npz"


@dataclass(frozen=True)
class Trained:
    manifest: Manifest
    files: dict[str, bytes]  # TRAINED_ON, and WEIGHTS or SVM

    @classmethod
    def open(cls, bundle: Bundle) -> "Trained":
        names = (SVM if SVM in bundle else WEIGHTS, TRAINED_ON)
        return cls(bundle.manifest, {name: bundle.read(name) for name in names})

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe.from_dict(self.manifest.recipe, f"the model {self.manifest.name}")

    @cached_property
    def fingerprints(self) -> set[int]:
        """Those of the clips that it was trained on: see `features.fingerprint`."""
        with np.load(io.BytesIO(self.files[TRAINED_ON])) as arrays:
            return set(arrays["fingerprints"].tolist())

    @cached_property
    def network(self) -> Network:
        if not isinstance(self.recipe.classifier, Mlp):
            raise EdgeAscError(
                f"{self.recipe.name} is a reference system that runs on the host: it has no int8 "
                "model, bundle or memory budget. Give its training folder to --model as it is"
            )
        network = Network.from_bytes(self.files[WEIGHTS], self.recipe.classifier)
        features = build_frontend(self.recipe.framing, self.recipe.frontend).graph.output.size
        if len(network.mean) != features:
            raise EdgeAscError(
                f"the model {self.manifest.name} has weights for {len(network.mean)} features, "
                f"but its recipe gives {features}; train it again"
            )
        return network

    def graphs(self) -> dict[str, Graph]:
        """The front end, the int8 classifier, and the whole model, which is one after the other."""
        network, recipe = self.network, self.recipe
        frontend, widths = build_frontend(recipe.framing, recipe.frontend)
        classifier = Graph("features", add_standardisation(frontend, network).shape)
        add_classifier(classifier, classifier.input, network, widths)
        model = build_frontend(recipe.framing, recipe.frontend).graph
        add_classifier(model, add_standardisation(model, network), network, widths)
        return {"frontend": frontend, "classifier": classifier, "model": model}
