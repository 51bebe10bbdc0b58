"""The scorecard: well-known readers of HELM's files, scored on the conformance suite."""
