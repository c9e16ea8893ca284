"""Draws docs/load.svg from the JSON of networks.py: python plot_load.py FIGURES.json OUT.svg"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.ticker import StrMethodFormatter

SIDES = {"ckd": ("ckd", "#0072b2"), "MPS": ("PyTorch under MPS", "#d55e00")}


def save(figure, destination):
    """Text stays text, and the same figures give the same bytes."""
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ckd"}):
        figure.savefig(destination, format="svg", metadata={"Date": None, "Creator": None})


def main(source, destination):
    figures = json.loads(Path(source).read_text())
    figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
    for side, (label, colour) in SIDES.items():
        prefix = f"bert, {side}, offered "
        rows = {int(k.removeprefix(prefix)): v for k, v in figures.items() if k.startswith(prefix)}
        for share, style in (("p50", "o-"), ("p99", "o--")):
            latencies = [row[f"{share}_ms"] for row in rows.values()]
            axes.plot(rows.keys(), latencies, style, color=colour, ms=3, label=f"{label}, {share}")
    axes.set(xlabel="offered requests a second", ylabel="latency, ms", yscale="log")
    axes.set_title("BERT-base, 128 tokens, 16 processes, on an H200")
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.grid(alpha=0.3)
    axes.legend()
    save(figure, destination)


if __name__ == "__main__":
    main(*sys.argv[1:])
