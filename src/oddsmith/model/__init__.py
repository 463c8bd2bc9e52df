"""A fitted model: its frozen state, its file, and the scores that it gives new rows."""
