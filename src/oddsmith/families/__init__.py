"""From linear predictors and classes to loss, curvature and probabilities.

Parameters are an array with `width` columns, and a row for each of `n_intercepts` and then for
each column of the design.

- `Binary()`: one predictor, the log-odds of class 1.
- `Multinomial(k)`: one predictor for each class. Adding a number to a whole row of parameters
  changes nothing, so fits return rows that sum to zero (or, under an L1 penalty, have median zero).
- `Ordinal(k)`: one predictor; intercept `c` is the log-odds of a class above `c`, so `polr`'s
  thresholds are the intercepts negated, and the coefficients have its signs.
"""

from oddsmith.families.base import Family
from oddsmith.families.binary import Binary
from oddsmith.families.multinomial import Multinomial
from oddsmith.families.ordinal import Ordinal

__all__ = ["Binary", "Family", "Multinomial", "Ordinal"]
