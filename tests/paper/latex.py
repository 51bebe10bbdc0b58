"""Compiles LaTeX as a paper would."""

import re
import shutil
import subprocess


def compiled(folder, body):
    """The complaints of pdfLaTeX about an article with this body: errors, and what does not fit."""
    assert shutil.which("pdflatex"), "this test needs pdflatex and the package booktabs"
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (folder / "paper.tex").write_text(f"{start}\n{body}\n\\end{{document}}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    subprocess.run(command, cwd=folder, capture_output=True)
    log = (folder / "paper.log").read_text("utf-8", errors="replace")
    assert (folder / "paper.pdf").exists(), log[-2000:]
    return re.findall(r"^(?:!|Overfull|Missing character|LaTeX Warning: Float too).*", log, re.M)
