"""Draws the README's chart from the figures in docs/performance.md:
python plot_headline.py >docs/headline.svg"""

import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from plot_load import SIDES, save

PAGE = Path(__file__).parents[2] / "docs/performance.md"
ROWS = ["16 closed-loop processes: ckd", "PyTorch under MPS"]


def cells(first: str) -> list[str]:
    """The rest of the one row that starts so."""
    [row] = re.findall(rf"^\| {re.escape(first)} \|(.*)\|$", PAGE.read_text(), re.M)
    return [cell.strip(" *") for cell in row.split("|")]


def main() -> None:
    figure, axes = plt.subplots(figsize=(7.5, 2.1), layout="constrained")
    networks = cells("Requests a second")
    for row, (label, colour), shift in zip(ROWS, SIDES.values(), (-0.2, 0.2), strict=True):
        texts = cells(row)
        rates = [int(text.replace(",", "")) for text in texts]
        places = [place + shift for place in range(len(networks))]
        if label == "ckd":
            gains = cells("**Speed-up**")
            texts = [f"{text}  ({gain})" for text, gain in zip(texts, gains, strict=True)]
        axes.bar_label(axes.barh(places, rates, 0.4, color=colour, label=label), texts, padding=4)
    axes.set_yticks(range(len(networks)), networks)
    axes.set_title("Requests a second from 16 processes at batch 1, on one H200", loc="left")
    axes.invert_yaxis()
    axes.margins(x=0.25)
    axes.xaxis.set_visible(False)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.legend(loc="center right", frameon=False)
    save(figure, sys.stdout)


if __name__ == "__main__":
    main()
