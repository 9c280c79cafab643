"""What a printed report must not have: labels that overlap or leave their figure, and LaTeX that leaves its page."""

import re
import subprocess
from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg


def _labels(figure):
    """Those that are drawn."""
    found = [*figure.texts, *(text for legend in figure.legends for text in legend.get_texts())]
    for panel in figure.axes:
        found += [panel.title, *panel.texts]
        for axis in (panel.xaxis, panel.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = axis.get_major_ticks(len(places := axis.get_majorticklocs()))
            in_view = [tick for tick, at in zip(ticks, places, strict=True) if low <= at <= high]
            found += [axis.label, axis.offsetText, *(label for tick in in_view for label in (tick.label1, tick.label2))]
    return [text for text in found if text.get_visible() and text.get_text().strip()]


def collisions(figure):
    """The texts of labels that overlap, and of those that pass the figure's edge, by over a pixel."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    boxes = [(text.get_text(), text.get_window_extent(canvas.get_renderer()).extents) for text in _labels(figure)]
    inside = np.array([-1, -1, 1, 1]) + figure.bbox.extents
    found = [(text, "the edge") for text, box in boxes if (box[:2] < inside[:2]).any() or (box[2:] > inside[2:]).any()]
    for (text, a), (other, b) in combinations(boxes, 2):
        if min(a[2], b[2]) - max(a[0], b[0]) > 1 and min(a[3], b[3]) - max(a[1], b[1]) > 1:
            found.append((text, other))
    return found


def overflows(files, folder, options="11pt"):
    """What pdflatex says is too wide or too tall, in an article with margins of 1 in and with booktabs alone."""
    body = "\n\n".join(rf"\input{{{file}}}" for file in files)
    head = rf"\documentclass[{options}]{{article}}\usepackage[margin=1in]{{geometry}}\usepackage{{booktabs}}"
    (folder / "paper.tex").write_text(f"{head}\n\\begin{{document}}\n{body}\n\\end{{document}}\n")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper.tex"], cwd=folder, capture_output=True)
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log[-2000:]
    return re.findall(r"Overfull \\[hv]box.*", (folder / "paper.log").read_text(errors="replace"))
