"""What a run entry may ask for: an adapter, args, lifted data and scores by category."""
