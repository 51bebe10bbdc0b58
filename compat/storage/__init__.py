"""Bytes: where files lie, how they are fetched and streamed as JSON, and atomic writes.

Start at ``locations``, which chooses among the stores ``local``, ``web``, ``gcs``, ``filesystems``
and ``archives``. What knows HELM's folders is in ``compat.runs``.
"""
