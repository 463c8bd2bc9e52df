"""From tables to model columns: files, formulas and encodings."""
