"""The comparisons with the peers as an SVG: a bar for each median, a whisker over the rounds."""

import matplotlib
from matplotlib.figure import Figure

from tests.bench.catalogue import MEASURES
from tests.bench.runner import number, score

_BARS = {
    "ours": ("duduclaw, 256 slots in all", "#067a3a"),
    "ours-default": ("duduclaw, defaults", "#6cc48f"),
    "huey": ("Falcon + SqliteHuey", "#66707d"),
    "pgqueuer": ("Falcon + PgQueuer", "#66707d"),
    "valkey": ("Valkey stream, by hand", "#66707d"),
    "edge": ("duduclaw, behind an edge", "#2b8fb3"),
    "flask": ("Flask (not durable)", "#ccd1d7"),
}
_DISKS = {"local": "local disk", "slow": "2 ms added to each fsync"}


def draw(results, path):
    """False if no measure with peers has a score."""
    shown = [row for row in results if "medians" in row and MEASURES[row["measure"]].has_peers]
    if not shown:
        return False
    measures, disks = (list(dict.fromkeys(row[key] for row in shown)) for key in ("measure", "disk"))
    figure = Figure(figsize=(5.5 * len(disks), 2.1 * len(measures)), layout="constrained")
    grid = figure.subplots(len(measures), len(disks), squeeze=False, sharex="row")
    for measure, panels in zip(measures, grid, strict=True):
        for disk, axes in zip(disks, panels, strict=True):
            better = "more" if MEASURES[measure].best is max else "less"
            title = f"{MEASURES[measure].title}\n{_DISKS[disk]}; {better} is better"
            axes.set_title(title, loc="left", fontsize=10)
            _panel(axes, [row for row in shown if (row["measure"], row["disk"]) == (measure, disk)])
    with matplotlib.rc_context({"svg.hashsalt": "bench"}):
        figure.savefig(path, metadata={"Date": None})
    return True


def _panel(axes, rows):
    for row in rows:
        label, colour = _BARS[row["system"]]
        middle, scores = score(row["medians"]), [score(sample) for sample in row["samples"]]
        spread = [[middle - min(scores)], [max(scores) - middle]]
        axes.bar_label(axes.barh(label, middle, xerr=spread, color=colour), [number(middle)], padding=4)
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.tick_params(left=False, bottom=False, labelbottom=False)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
