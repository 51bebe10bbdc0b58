"""Small files that show a breaking change, and what a real reader does with them."""
