"""What a user does with a run that has ended: look at it, and recompute it."""
