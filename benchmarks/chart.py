"""Draws docs/accuracy-cpu.svg from the figures in the tables of docs/performance.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[1] / "docs"


def main() -> None:
    # A row of the table of systems: name, parameters, accuracy on each corpus, CPU.
    pattern = r"^\| `?([^|`]+)`? \| [\d,. M]+ \| ([\d.]*) *\| [\d.]* *\| ([\d.]+) \|$"
    rows = re.findall(pattern, (DOCS / "performance.md").read_text(), re.MULTILINE)
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "edge-asc"}
    figure, axes = plt.subplots(figsize=(7, 3.8), layout="constrained")
    for name, accuracy, cpu in rows:
        colour = "#1b6ca8" if name.islower() else "#777777"
        if accuracy:
            axes.plot(float(cpu), float(accuracy), "o", color=colour)
            axes.annotate(name, (float(cpu), float(accuracy)), (6, -3), textcoords="offset points")
        else:
            axes.axvline(float(cpu), color=colour, linestyle=":")
            label = f"{name} (CPU only)"
            axes.text(float(cpu) * 0.97, 61, label, rotation=90, ha="right", color=colour, size=8)
    axes.set(xscale="log", xlim=(0.1, 4), ylim=(60, 82))
    axes.set_xticks([0.1, 0.2, 0.5, 1, 2], ["0.1", "0.2", "0.5", "1", "2"])
    axes.minorticks_off()
    axes.set_xlabel("ms of CPU per second of 48 kHz audio")
    axes.set_ylabel("% right on TUT 2016, rebuilt from log-mel")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "accuracy-cpu.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
