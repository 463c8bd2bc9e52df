"""How well a model predicts: on given rows, and corrected for optimism by the bootstrap."""
