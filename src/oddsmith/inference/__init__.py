"""What a fitted model says: its table of coefficients, and its summary."""
