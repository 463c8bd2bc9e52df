"""What a report can afford. The costs are estimates, so the same fit always gives the same page."""

from oddsmith.inference.sample import Sample

_SECONDS_EACH = 3.0  # for each of the slow analyses
_MOST_RESAMPLES, _LEAST_RESAMPLES = 200, 40
_FITS_IN_TUNING, _FITS_IN_FIRTH = 60, 6


class Budget:
    def __init__(self, sample: Sample) -> None:
        problem, self._state = sample.setup.problem, sample.state
        self._is_held = sample.setup.is_held
        self._cells = problem.design.n_rows * problem.family.n_classes
        # In nanoseconds. A penalised fit takes many passes where it cannot afford a Hessian.
        hessian = problem.design.gram_cost() * problem.family.n_grams + problem.size**3 / 30
        fit = 8 * problem.pass_cost + min(2 * hessian, 200 * problem.pass_cost)
        self._fit = fit * (_FITS_IN_FIRTH if self._state.method == "firth" else 1)
        is_binary = problem.family.n_classes == 2
        self._influence = 3 * hessian if is_binary else self._cells * (500 + problem.size**2 / 20)

    def allows_fits(self, count: float) -> bool:
        return count * self._fit <= _SECONDS_EACH * 1e9

    def allows_influence(self) -> bool:
        return self._influence <= _SECONDS_EACH * 1e9

    def resamples(self) -> int:
        """0 if too few to be worth having."""
        if not self._is_held:
            return 0
        is_tuned = self._state.penalty is not None and self._state.penalty.folds is not None
        judging = self._cells * (500 if self._state.outcome.family == "multinomial" else 200)
        each = self._fit * (_FITS_IN_TUNING if is_tuned else 1) + judging
        count = min(_MOST_RESAMPLES, 10 * int(_SECONDS_EACH * 1e8 / each))
        return count if count >= _LEAST_RESAMPLES else 0
