"""Errors that a user can act on."""


class OddsmithError(ValueError):
    """A mistake in the input. The message names the thing, the cause and the way out."""


class SeparationError(OddsmithError):
    """Some columns predict a class perfectly, so no maximum-likelihood estimate exists."""
