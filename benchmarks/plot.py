"""Cost against size, from the rows of the `size` group."""

import re

from matplotlib.figure import Figure

PANELS = {
    "seconds": ["Start until ready", "Start until ready, only predicting"],
    "bytes a rating": [
        "Redis' memory",
        "Worker's memory after ingest",
        "Worker's memory after a start",
        "Worker's memory after a start, only predicting",
    ],
    "milliseconds": ["Time for 10 predictions through Kafka"],
}


def plot_sizes(rows, path):
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    for axes, (unit, works) in zip(figure.subplots(1, 3), PANELS.items(), strict=True):
        for work in works:
            matches = [(re.fullmatch(rf"{work}, ([\d,]+) ratings", row.work), row) for row in rows]
            found = {int(match[1].replace(",", "")): row for match, row in matches if match}
            axes.plot(found.keys(), [row.ours for row in found.values()], "o-", label=work)
            references = [row for row in found.values() if row.reference]
            if references and work == works[-1]:
                times = [row.reference for row in references]
                axes.plot(found.keys(), times, "o--", label=references[0].against.capitalize())
        top = 1.35 * axes.get_ylim()[1]  # Room for the legend.
        axes.set(xscale="log", xlabel="ratings", ylabel=unit, ylim=(0, top))
        axes.legend(loc="upper left", frameon=False, fontsize="small")
    figure.savefig(path, dpi=100)
