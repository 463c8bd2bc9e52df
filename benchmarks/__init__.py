"""Races oddsmith against other logistic regression packages. See README.md in this folder."""
