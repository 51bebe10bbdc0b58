"""HELM adapters that live outside HELM. All their data is invented."""
