"""The offline page of ``helm-compat report``.

Python reads the runs, computes every number and writes them into the page as compressed pieces.
``page/`` holds the HTML, CSS and JavaScript that show them, and ``page/format.d.ts`` describes
each piece.
"""
