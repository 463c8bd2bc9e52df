"""An estimator as SQL or as an ONNX graph. The methods import their machinery when called."""

import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError

if TYPE_CHECKING:
    from oddsmith.export.plan import Plan


class ExportedEstimator:
    classes_: Array
    intercept_: Array
    _needs_offset: bool

    def _coefficients(self) -> Floats:
        raise NotImplementedError

    def to_sql(
        self,
        dialect: str = "sqlite",
        table: str | Sequence[str] = "data",
        *,
        feature_names: Sequence[str] | None = None,
        keep: str | Sequence[str] = (),
    ) -> str:
        """One query that scores a table with a column for each feature.

        Parameters
        ----------
        dialect, table, keep
            As in `Model.to_sql`.
        feature_names : list of str, optional
            The table's columns, in the order of X. Default: `feature_names_in_`, or else x0, x1
            and so on. An offset is read from `offset`, or from `offset[class]` for each class.

        Returns
        -------
        str
            A SELECT that gives `probability` (of the second class), or `probability[class]` for
            each of three or more, and `prediction`. They are NULL where a feature is not finite.
        """
        from oddsmith.export.sql import write_sql

        return write_sql(self._plan(feature_names), dialect, table, keep)

    def to_onnx(self, path: str | os.PathLike[str], *, dtype: Any = np.float64) -> None:
        """Write an ONNX graph from the matrix `X` to `probability` and `prediction`.

        `probability` has the shape of `predict_proba`. A model that was fitted with an offset
        also takes the matrix `offset`, with a column for each row of `coef_`.

        Parameters
        ----------
        path : str or path
        dtype : {numpy.float64, numpy.float32}
            The type of the inputs. The arithmetic and the result are float64 either way.
        """
        from oddsmith.export.graph import write_onnx

        if dtype not in (np.float64, np.float32, "float64", "float32", float):
            raise OddsmithError(f"dtype must be float64 or float32, not {dtype!r}.")
        write_onnx(self._plan(None), path, dtype=dtype, both_classes=True)

    def _plan(self, feature_names: Sequence[str] | None) -> "Plan":
        from oddsmith.export.lowering import cut_pairs
        from oddsmith.export.plan import Features, Plan
        from oddsmith.tables.expressions import level_name

        coefficients = self._coefficients().T
        n_features, width = coefficients.shape
        is_plain = self.classes_.dtype.kind in "biufO"
        levels = [
            x if isinstance(x, bool | int | float) else str(x)
            for x in (self.classes_.tolist() if is_plain else self.classes_.astype(str).tolist())
        ]
        names = list(map(level_name, levels))
        offsets = [f"offset[{name}]" for name in names] if width > 1 else ["offset"]
        offsets *= self._needs_offset
        if feature_names is None:
            feature_names = vars(self).get("feature_names_in_")

        intercepts, cuts, sign = np.asarray(self.intercept_, np.float64).ravel(), None, 1.0
        if (ranks := vars(self).get("_ranks")) is not None:
            if len(levels) > 2:
                intercepts, cuts = np.zeros(1), cut_pairs(-intercepts)[ranks]
            elif ranks[0]:  # two ordered classes are a binary model, of the higher one
                sign = -1.0
        features = [
            Features("X", lambda: _names(feature_names, n_features, offsets), sign * coefficients)
        ]
        if offsets:
            features.append(Features("offset", lambda: offsets, sign * np.eye(width)))
        # At even odds, `predict` gives the first class.
        threshold = math.nextafter(0.5, 1)
        return Plan(
            levels, names, sign * intercepts, features=features, cuts=cuts, threshold=threshold
        )


def _names(given: Sequence[str] | None, n: int, offsets: list[str]) -> list[str]:
    names = [f"x{j}" for j in range(n)] if given is None else list(map(str, given))
    if isinstance(given, str) or len(names) != n or len(set(names)) != n:
        raise OddsmithError(f"feature_names must list {n} different names, one for each feature.")
    if clashes := set(names).intersection(offsets):
        raise OddsmithError(
            f"The offset is read from the column {min(clashes)!r}, and a feature has that name "
            "too. Give it another in feature_names."
        )
    return names
