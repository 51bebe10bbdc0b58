"""HELM's dataclasses: the added fields, and keeping subclasses through files and copies."""
