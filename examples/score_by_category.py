"""A metric by a category in `data`, across runs of any era, as a table and a plot.

Usage: python score_by_category.py RUNS METRIC CATEGORY. Needs pandas and matplotlib.
"""

import sys

import compat

root, metric, category = sys.argv[1:]
score, group = f"stats.{metric}", f"data.{category}"

# One row for each instance, trial and perturbation, however many requests it took.
instances = compat.frame(root, "instances")
originals = instances[instances["perturbation"].isna()]

# A model's deployment has the same name before and after 0.4.0; `model` may not.
table = originals.pivot_table(score, index=group, columns="model_deployment", aggfunc="mean")
print(table.round(3))

axes = table.plot.bar(ylabel=metric, xlabel=category, rot=0)
axes.figure.savefig("score_by_category.png", bbox_inches="tight")
