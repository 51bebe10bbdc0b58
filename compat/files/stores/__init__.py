"""One module for each kind of storage. ``compat.files.locations`` chooses among them."""
