"""The rules: which differences between two snapshots, or two codecs, break stored files."""
