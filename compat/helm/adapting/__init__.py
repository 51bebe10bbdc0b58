"""Custom adapters: finding and building them, their args and their calls to the model."""
