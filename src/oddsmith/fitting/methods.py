"""The methods of fitting, and what `method="auto"` decides among them."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import msgspec

from oddsmith import solve
from oddsmith.errors import OddsmithError, SeparationError
from oddsmith.fitting.centring import median_centred
from oddsmith.fitting.population import histograms, summarise
from oddsmith.fitting.separation import Diagnosis, diagnose
from oddsmith.fitting.settings import Settings
from oddsmith.fitting.tuning import choose_C, deal
from oddsmith.fitting.uncertainty import settle_uncertainty
from oddsmith.inference.engine import Setup
from oddsmith.inference.goodness import statistics, tallies
from oddsmith.inference.sample import Sample
from oddsmith.model.state import Errors, Estimates, Method, ModelState, Penalisation
from oddsmith.solve import Options, Penalty, Problem, Solution, Status
from oddsmith.solve.folds import Dealt, grouped_folds
from oddsmith.tables.terms import Encoding
from oddsmith.tables.training import Training
from oddsmith.tables.wording import count, quoted

MOST_FOR_AUTO = 2_000
MOST_UNPENALISED = 4_000  # the covariance grows as the square of this

MAX_ITER = 500
_MANY_ROWS = 250_000
_GAP, _FINEST_GAP, _SMALL_DATA = 1e-14, 1e-18, 10**6


class _NotConvergedError(OddsmithError):
    pass


def estimate(formula: str, training: Training, settings: Settings) -> Sample:
    _check_model(training, settings)
    found = histograms(training)
    job = _Job(formula, replace(training, table=()), settings)
    del training  # its rows can go once they are encoded
    sample = _estimate(job)
    settle_uncertainty(sample)
    if (decision := settings.decision) is not None:
        sample.amend(threshold=decision.threshold, costs=decision.costs)
    return sample.amend(population=summarise(sample.training, sample.setup, found))


def _estimate(job: _Job) -> Sample:
    settings = job.settings
    if settings.method == "auto":
        return job.automatic()
    if settings.method not in ("ml", "firth"):
        return job.penalised(settings.method)
    if job.n_coefficients > MOST_UNPENALISED:
        raise OddsmithError(
            f"The model has {job.n_coefficients:,} coefficients, and {settings.method!r} takes at "
            f'most {MOST_UNPENALISED:,}. Use method="ridge", or fewer terms.'
        )
    if settings.method == "firth":
        return job.unpenalised("firth", job.firth())
    solution = job.maximum_likelihood()
    if solution.separation:
        cause, warnings = job.diagnose(solution)
        way_out = "ridge" if job.training.outcome.family == "ordinal" else "firth"
        raise SeparationError(
            " ".join([_no_maximum(cause), *warnings])
            + f' Use method="auto" or "{way_out}", or drop or merge what separates.'
        )
    return job.unpenalised("ml", solution)


def at_observed_rate(firth: Solution, problem: Problem, options: Options) -> Solution:
    """Firth's method draws risks towards a half; a new intercept undoes that (Puhr 2017)."""
    if not problem.lead:
        return firth
    bare = problem.source.map(
        lambda block: block.without_columns(block.predictors(firth.coefficients))
    )
    refit = solve.solve(problem.on(bare), options=options, guess=firth.intercepts)
    status = refit.status if firth.status is Status.CONVERGED else firth.status
    return replace(firth, intercepts=refit.intercepts, loss=refit.loss, status=status)


def _no_maximum(cause: str) -> str:
    return f"Maximum likelihood has no finite answer, because of separation: {cause}."


def _check_model(training: Training, settings: Settings) -> None:
    encoding, family = training.encoding, training.outcome.family
    if family == "ordinal" and not encoding.intercept:
        raise OddsmithError("An ordinal model needs its cut points. Take out the '- 1' or '0 +'.")
    if family == "ordinal":
        settings.check_ordinal()
    if family != "binary" and settings.decision is not None:
        outcome = training.outcome
        raise OddsmithError(
            f"`costs` and `threshold` are for two classes, and {outcome.label!r} has "
            f"{len(outcome.levels)}. Leave them out, or model one against the rest with `event`."
        )
    if family == "multinomial" and encoding.offsets:
        raise OddsmithError(
            "A multinomial model takes no offset(), since one number cannot shift each class's "
            "log-odds. Make the column a predictor."
        )
    if not (encoding.intercept or encoding.n_columns):
        raise OddsmithError("The formula has no terms and no intercept: nothing to estimate.")


@dataclass
class _Job:
    formula: str
    training: Training
    settings: Settings

    @cached_property
    def setup(self) -> Setup:
        return self._encoded(self.training.encoding)

    def _encoded(self, encoding: Encoding) -> Setup:
        setup = Setup(encoding, self.training.outcome, self.training.responses)
        responses = setup.pieces.map(attrgetter("response"))  # so that they are stored once
        self.training = replace(self.training, responses=responses)
        return setup

    @property
    def n_coefficients(self) -> int:
        """Without a penalty, and not counting intercepts."""
        outcome = self.training.outcome
        n_predictors = len(outcome.levels) - 1 if outcome.family == "multinomial" else 1
        return self.training.encoding.n_columns * n_predictors

    @property
    def exact(self) -> Options:
        """Estimates are printed and tested, so they need more digits than predictions do."""
        is_small = self.training.n_rows * self.n_coefficients <= _SMALL_DATA
        return Options(_FINEST_GAP if is_small else _GAP, MAX_ITER)

    def automatic(self) -> Sample:
        n, p = self.training.n_repeats, self.n_coefficients
        if p > min(MOST_FOR_AUTO, n / 2):
            size = f"over {MOST_FOR_AUTO:,}" if p > MOST_FOR_AUTO else "over half the rows"
            because = f"there are {count(p, 'coefficient')}, {size}"
        else:
            try:
                return self.likelihood_or_remedy()
            except _NotConvergedError:
                because = "the fit without a penalty did not converge"
        return self.penalised("ridge").amend(reason=f"Ridge is used because {because}.")

    def likelihood_or_remedy(self) -> Sample:
        solution = self.maximum_likelihood()
        if not solution.separation:
            return self.unpenalised("ml", solution)
        cause, warnings = self.diagnose(solution)
        if self.training.outcome.family == "ordinal":
            sample, remedy = self.penalised("ridge"), "Ridge is used instead."
        else:
            sample, remedy = self.firth_at_observed_rate(), "Firth's method is used instead"
            refitted = ", with the intercept refitted to the observed rate"
            remedy += refitted * self.training.encoding.intercept + "."
        reason = f"{_no_maximum(cause)} {remedy}"
        return sample.amend(reason=reason, warnings=warnings)

    def maximum_likelihood(self) -> Solution:
        solution = solve.solve(self.setup.problem, options=self.exact)
        return solution if solution.separation else _converged(solution)

    def diagnose(self, solution: Solution) -> Diagnosis:
        return diagnose(solution.separation, self.setup)

    def firth(self) -> Solution:
        """It is needed where a few rows settle a coefficient, and so count little in the gap."""
        return _converged(solve.solve_firth(self.setup.problem, Options(_FINEST_GAP, MAX_ITER)))

    def firth_at_observed_rate(self) -> Sample:
        solution, setup = self.firth(), self.setup
        shifted = at_observed_rate(solution, setup.problem, self.exact)
        return self.unpenalised("firth", _converged(shifted), errors_at=solution)

    def unpenalised(
        self, method: Method, solution: Solution, errors_at: Solution | None = None
    ) -> Sample:
        covariance = solve.covariance(
            self.setup.problem, errors_at or solution, self.setup.outcome.reference
        )
        estimates = self.setup.estimates(solution, covariance)
        encoding = self.setup.with_empty_cells()
        state = self._state(method, encoding, estimates, solution.loss, self.setup)
        return Sample(state, self.training, self.setup, solution, errors_at or solution)

    def penalised(self, method: Method) -> Sample:
        encoding = msgspec.structs.replace(self.training.encoding, every_level=True)
        setup = self._encoded(encoding)
        C, l1_ratio, scales = self.settings.C, self.settings.l1_ratio, setup.scales()
        penalty, folds, tried = Penalty(l1_ratio=l1_ratio, scale=scales), None, None
        if C is None:
            C, folds, tried = choose_C(setup.problem, self._dealt(setup), penalty)
        # Without a whole Hessian the last digits are half of the work.
        is_dear = self.n_coefficients > MOST_FOR_AUTO and self.training.n_rows > _MANY_ROWS
        options = Options(1.0 if is_dear else _GAP / 100, MAX_ITER, is_thrifty=True)
        solution = _converged(solve.solve(setup.problem, penalty.at(C), options))
        estimates = setup.estimates(solution, None)
        if l1_ratio == 1:
            marked = setup.with_empty_cells()
            estimates = median_centred(estimates, marked, setup.outcome.family == "ordinal")
        state = self._state(method, encoding, estimates, solution.loss, setup)
        chosen = Penalisation(C, l1_ratio, folds, setup.in_model_order(scales), tried)
        return Sample(state, self.training, setup, solution, solution).amend(penalty=chosen)

    def _dealt(self, setup: Setup) -> Dealt:
        k, n_folds = len(setup.outcome.levels), self.settings.folds
        if not (n_clusters := self.training.n_clusters):
            return deal(setup.blocks, k, n_folds)
        grouped = setup.pieces.map(attrgetter("block", "response.cluster_keys"))
        return grouped_folds(grouped, k, n_clusters, n_folds)

    def _state(
        self, method: Method, encoding: Encoding, estimates: Estimates, loss: float, setup: Setup
    ) -> ModelState:
        training, notes = self.training, list(self.training.notes)
        if aliased := [encoding.column_names[column] for column in estimates.aliased]:
            notes.append(
                "No coefficient for what is constant, or repeats earlier terms (aliased): "
                f"{quoted(aliased, most=20)}."
            )
        is_penalised = estimates.covariance is None
        kind = "model" if is_penalised else self.settings.covariance
        roles = training.roles
        return ModelState(
            formula=self.formula,
            method=method,
            notes=tuple(notes),
            outcome=training.outcome,
            statistics=statistics(
                training, setup, float(loss), None if is_penalised else estimates.n_free
            ),
            encoding=encoding,
            estimates=estimates,
            weights=roles.weights,
            errors=Errors(kind, roles.cluster, training.n_clusters, roles.sampling_weights),
            tallies=tallies(training, setup),
        )


def _converged(solution: Solution) -> Solution:
    if solution.status is not Status.CONVERGED:
        raise _NotConvergedError(
            f"The fit did not converge: it {solution.status.value}. Some terms may all but repeat "
            'others. Drop them, or use method="ridge" with a smaller C.'
        )
    return solution
