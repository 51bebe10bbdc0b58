"""The conformance suite: the cases, and the scoring of any reader on them."""
