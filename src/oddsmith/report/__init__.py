"""Plots of a fitted model, and the page that gathers all that is known about it."""
