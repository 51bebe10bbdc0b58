"""One small pure step for each format change, JSON to JSON, and the driver that runs them."""
