"""The recipes of the conformance cases, each an edit of documents in fixtures/."""
