"""A metric by a category in `data`, across runs of any era, as a table and a plot.

Usage: python score_by_category.py RUNS METRIC CATEGORY [LAYOUTS]. Needs pandas and matplotlib.
"""

import sys

import compat

root, metric, category, *layouts = sys.argv[1:]
score, group = f"stats.{metric}", f"data.{category}"

# One row for each instance, trial and perturbation, however many requests it took. Old runs keep
# their categories among the references, and `frame` reads them from there.
instances = compat.frame(
    root,
    "instances",
    columns=["current_model", "perturbation", group, score],
    layouts=layouts[0] if layouts else None,
)
originals = instances[instances["perturbation"].isna()]

# HELM 0.4.0 renamed some models. `current_model` is the same before and after.
table = originals.pivot_table(score, index=group, columns="current_model", aggfunc="mean")
print(table.round(3))

axes = table.plot.bar(ylabel=metric, xlabel=category, rot=0)
axes.figure.savefig("score_by_category.png", bbox_inches="tight")
