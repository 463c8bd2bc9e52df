"""Errors and warnings that a user can act on."""


class OddsmithError(ValueError):
    """A mistake in the input. The message names the thing, the cause and the way out."""


class SeparationError(OddsmithError):
    """Some columns predict a class perfectly, so no maximum-likelihood estimate exists."""


class SeparationWarning(UserWarning):
    """An unpenalised estimator met separated data: some coefficients are really infinite."""


class AliasWarning(UserWarning):
    """Some columns are linear combinations of earlier ones, and were given no coefficient."""
