"""The low-complexity rules of DCASE task 1, year by year, as the baselines apply them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from edge_asc.audit.counting import Layer, Weight, product_before
from edge_asc.audit.network import Kind, Network, byte_size
from edge_asc.audit.official import Official

MACS_A_SECOND = 30_000_000


@dataclass(frozen=True)
class Rules:
    quantity: Literal["non-zero bytes", "parameters", "bytes"]
    limit: int
    batch_norm: Literal["left out", "folded", "two values", "four values"]
    max_macs: int | None = None
    int8_only: bool = False
    counter: str | None = None  # the organisers' own
    stricter_limit: int | None = None  # another reading of the limit, which is noted


RULES = {
    "dcase2020": Rules("non-zero bytes", 512_000, "left out"),
    "dcase2021": Rules("non-zero bytes", 131_072, "four values", stricter_limit=128_000),
    "dcase2022": Rules("parameters", 128_000, "folded", MACS_A_SECOND, True, counter="NeSsi"),
    "dcase2023": Rules("bytes", 128_000, "folded", MACS_A_SECOND, counter="NeSsi"),
    "dcase2024": Rules("bytes", 128_000, "two values", MACS_A_SECOND, counter="torchinfo"),
    "dcase2025": Rules("bytes", 128_000, "two values", MACS_A_SECOND, counter="torchinfo"),
}


@dataclass(frozen=True)
class Check:
    rules: str
    quantity: str
    value: int
    limit: int
    note: str | None = None

    @property
    def passed(self) -> bool:
        return self.value <= self.limit

    @property
    def headroom(self) -> int:
        return self.limit - self.value


def judge(
    name: str,
    network: Network,
    layers: Sequence[Layer],
    inferences: int,
    official: dict[str, Official],
) -> Iterator[Check]:
    """The checks of the rules `name`, for a model that runs `inferences` times on a 1 s clip."""
    rules = RULES[name]
    weights = [weight for layer in layers for weight in _counted(network, layer, rules)]
    theirs = official.get(rules.counter or "")

    size = sum(_size(weight, rules) for weight in weights)
    note = None
    if rules.stricter_limit and rules.stricter_limit < size <= rules.limit:
        note = f"over {rules.stricter_limit:,}, the limit that the baseline's README works out"
    if theirs and rules.counter == "NeSsi" and size <= rules.limit < theirs.parameters:
        note = f"NeSsi would print {theirs.parameters:,}, which is over the limit"
    yield Check(name, rules.quantity, size, rules.limit, note)

    if rules.int8_only:
        wrong = [weight for weight in weights if not _is_int8(weight)]
        types = ", ".join(sorted({weight.dtype for weight in wrong})) or None
        yield Check(name, "parameters not int8", sum(weight.size for weight in wrong), 0, types)

    if rules.max_macs:
        macs, note = inferences * sum(layer.macs for layer in layers), None
        if theirs and macs <= rules.max_macs < inferences * theirs.macs:
            note = (
                f"{rules.counter} would print {inferences * theirs.macs:,}, which is over the limit"
            )
        yield Check(name, "MACs for 1 s", macs, rules.max_macs, note)

    # An unknown operator may hold weights of its own, so it fails even without a MAC limit.
    if unpriced := [layer.node.op for layer in layers if layer.unpriced]:
        yield Check(
            name, "operators not priced", len(unpriced), 0, ", ".join(sorted(set(unpriced)))
        )


def _size(weight: Weight, rules: Rules) -> int:
    if rules.quantity == "non-zero bytes":
        return byte_size(weight.tensor.nonzero, weight.dtype)
    return weight.size if rules.quantity == "parameters" else weight.bytes


def _is_int8(weight: Weight) -> bool:
    """The 2022 baseline itself has int32 biases."""
    return weight.dtype in ("int8", "uint8") or (weight.is_bias and weight.dtype == "int32")


def _counted(network: Network, layer: Layer, rules: Rules) -> list[Weight]:
    """A layer's weights as a year sees them. The years differ only on batch norm."""
    node = layer.node
    if node.kind is not Kind.BATCH_NORM or rules.batch_norm == "four values":
        return layer.weights
    if rules.batch_norm == "left out" or not layer.weights:
        return []
    # Read from the node, as exporters store equal vectors once.
    scale, shift = (network.origin(tensor) for tensor in node.operands[1:3])
    pair = [Weight(tensor, tensor.dtype, is_bias=False) for tensor in (scale, shift)]
    source = node.operands[0]
    adder = network.producer.get(network.origin(source))
    biased = adder and adder.kind is Kind.ADD and not network.signals.issuperset(adder.operands)
    feeds = adder.operands if adder and biased else [source]
    product = next(filter(None, (product_before(network, tensor) for tensor in feeds)), None)
    if rules.batch_norm == "two values" or not product or len(network.consumers[source]) > 1:
        return pair
    # Folding leaves a bias where there was none; beside int8 weights it is int32.
    quantised = any(network.origin(t).dtype in ("int8", "uint8") for t in product.operands[1:])
    bias = replace(pair[1], dtype="int32" if quantised else shift.dtype, is_bias=True)
    return [] if biased or product.bias else [bias]
