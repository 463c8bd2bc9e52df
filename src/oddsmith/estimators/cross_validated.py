"""The drop-in for scikit-learn's LogisticRegressionCV."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn import config_context, get_config
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError
from oddsmith.estimators.arguments import (
    effective_l1_ratio,
    inverse,
    is_alpha_given,
    is_unset,
    make_penalty,
)
from oddsmith.estimators.base import Attempt, Training, UnorderedModel, weighted_source
from oddsmith.estimators.findings import Finding, findings_of, warn_once_each
from oddsmith.estimators.folds import deal_in_order, make_folds, refuse_numbered_folds
from oddsmith.estimators.scoring import FoldScorer, ScoredModel
from oddsmith.progress import progress_bar
from oddsmith.shards import is_dask
from oddsmith.solve import (
    Penalty,
    Solution,
    Status,
    best_penalty,
    cross_validate,
    solve,
)
from oddsmith.solve.folds import Dealt
from oddsmith.solve.start import refuse_not_finite
from oddsmith.sources import source_of


class _Unspecified(float):
    """Marks the default `l1_ratios`, for which scikit-learn's legacy layout has no axis."""


_RIDGE_ONLY = (_Unspecified(0.0),)
_SETTLED = (Status.CONVERGED, Status.SEPARATED)


class _Grid(NamedTuple):
    """Results by fold, C and l1_ratio."""

    scores: Floats
    parameters: Floats  # each with the shape of the problem's
    iterations: Array


class LogisticRegressionCV(UnorderedModel):
    """`LogisticRegression` with `C` and `l1_ratio` chosen by cross-validation.

    Parameters
    ----------
    alphas, Cs : int or array-like, default=10
        The values to try, or how many to take from 1e-4 to 1e4. Give one of the two.
    l1_ratios : array-like, default=(0.0,)
    cv : int, splitter or iterable of (train, test), optional
        By default five stratified folds, which keep groups together if `fit` is given any.
    scoring : str or callable, optional
        What to maximise. By default, the negated log loss.
    refit : bool, default=True
        Fit all rows at the best values. Otherwise average the best fit of each fold.
    one_standard_error : bool, default=False
        Take the smallest `C` whose score is within one standard error of the best.
    use_legacy_attributes : bool, default=True
        Which of scikit-learn's two layouts the attributes below have.
    penalty, fit_intercept, tol, max_iter, class_weight, verbose, penalty_factor, bounds
        As in `LogisticRegression`.
    solver, dual, intercept_scaling, random_state, n_jobs
        Accepted as in scikit-learn. They never change the answer.

    Attributes
    ----------
    classes_, coef_, intercept_
        As in `LogisticRegression`.
    alphas_, Cs_, l1_ratios_ : ndarray
        The values that were tried.
    alpha_, C_, l1_ratio_ : float
        The values that were chosen. In the legacy layout, arrays with one for each row of `coef_`.
    scores_, n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs)
    coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs, len(coef_), n_features + 1)
        The intercept comes last. In the legacy layout, `scores_` and `coefs_paths_` are dicts by
        class, and the axes start (n_folds, n_Cs, n_l1_ratios), the third only if `l1_ratios`
        is given.
    """

    # Weights given to `score` are the scorer's to ask for.
    __metadata_request__score: ClassVar = {"sample_weight": UNUSED}

    def __init__(
        self,
        *,
        alphas: Any = 10,
        Cs: Any = 10,
        l1_ratios: Any = _RIDGE_ONLY,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = None,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = True,
        one_standard_error: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self.alphas = alphas
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.one_standard_error = one_standard_error
        self.penalty_factor = penalty_factor
        self.bounds = bounds

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **params: Any
    ) -> Self:
        """Cross-validate, and fit the model.

        The arguments are those of `LogisticRegression.fit`, and ``groups=`` for the splitter.
        With scikit-learn's metadata routing, any others go to the splitter and the scorer.
        """
        with Attempt(self):
            for_splitter, for_scorer = self._route(sample_weight, params)
            has_scorer = not is_unset(self.scoring) and self.scoring != "neg_log_loss"
            if is_dask(X):
                refuse_numbered_folds(self.cv, for_splitter, has_scorer)
            training = self._read(X, y, sample_weight, offset)
            # A fold would find it too, but by its own numbering of the rows.
            refuse_not_finite(training.problem)
            self._set_grid()
            penalty = make_penalty(1.0, 0.0, self.penalty_factor, self.bounds, training.problem)
            scorer = None
            if is_dask(X):
                dealt = deal_in_order(self.cv, training.rows, len(self.classes_))
            else:
                rows = training.rows.whole("A fit")
                labels = self.classes_[rows.outcome]
                folds = make_folds(self.cv, X, labels, rows.outcome, for_splitter)
                dealt = Dealt(training.rows, folds)
                if has_scorer:
                    scorer = FoldScorer(self, X, labels, rows.offset, folds, for_scorer)
            grid = self._search(training, penalty, dealt, scorer)
            self._adopt(training, self._choose(training, penalty, grid))
            self._publish(grid, training.problem.lead)
        return self

    def _ratios_given(self) -> bool:
        return not is_unset(self.l1_ratios) and not isinstance(
            next(iter(self.l1_ratios)), _Unspecified
        )

    def _is_by_alpha(self) -> bool:
        return is_alpha_given("s", self.alphas, self.Cs, 10)

    def _set_grid(self) -> None:
        if self.penalty is None:
            raise OddsmithError(
                "penalty=None leaves nothing to cross-validate. Use LogisticRegression, or put "
                "numpy.inf among the Cs."
            )
        if self.penalty == "elasticnet" and not self._ratios_given():
            raise OddsmithError("l1_ratios must be specified when penalty is elasticnet.")
        by_alpha = self._is_by_alpha()
        given = self.alphas if by_alpha else self.Cs
        if not np.ndim(given):  # a count, from the strongest penalty to the weakest
            self.Cs_, self.alphas_ = np.logspace(-4, 4, given), np.logspace(4, -4, given)
        else:
            self.Cs_ = inverse(given) if by_alpha else np.array(given, np.float64)
            self.alphas_ = np.array(given, np.float64) if by_alpha else inverse(given)
        ratios = self.l1_ratios if self._ratios_given() else (None,)
        self.l1_ratios_ = np.array([effective_l1_ratio(self.penalty, r) for r in ratios], float)

    def _route(
        self, sample_weight: Any, params: dict[str, Any], method: str = "fit"
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments for the splitter, and those for the scorer."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, method, **weights, **params)
            return routed.splitter.get("split", {}), routed.scorer.score
        if extra := set(params) - ({"groups"} if method == "fit" else set()):
            raise OddsmithError(
                f"Passing {sorted(extra)} to {method} is only supported if "
                "enable_metadata_routing=True. Set it with sklearn.set_config."
            )
        return params, weights

    def _search(
        self, training: Training, penalty: Penalty, dealt: Dealt, scorer: FoldScorer | None
    ) -> _Grid:
        """Without a scorer, the engine's own loss on the test rows is the score."""
        problem = training.problem.on(weighted_source(dealt.blocks, training.shares))
        folds, order = dealt.folds, np.argsort(self.Cs_, kind="stable")
        shape = len(folds), len(self.Cs_), len(self.l1_ratios_)
        grid = _Grid(np.empty(shape), np.empty((*shape, *problem.shape)), np.empty(shape, np.int32))
        penalties = [
            replace(penalty, C=C, l1_ratio=ratio)
            for ratio in self.l1_ratios_
            for C in self.Cs_[order]
        ]
        judged = problem if training.shares is None else problem.on(source_of(dealt.blocks))
        findings: list[Finding] = []
        with progress_bar("Cross-validating", self.verbose) as show:
            for held in cross_validate(problem, penalties, folds, self._options(training), judged):
                ratio, rank = divmod(held.penalty, len(order))
                place = held.fold, order[rank], ratio
                grid.parameters[place] = held.solution.parameters(problem.lead)
                grid.iterations[place] = held.solution.iterations
                grid.scores[place] = scorer(held, penalties[held.penalty]) if scorer else -held.loss
                # A fold's separation or alias may be its own. The refit speaks for all rows.
                if not self.refit or held.solution.status not in _SETTLED:
                    findings += findings_of(self, held.solution, self.classes_)
                show((held.fold + (held.penalty + 1) / len(penalties)) / len(folds))
        warn_once_each(findings)
        return grid

    def _choose(self, training: Training, penalty: Penalty, grid: _Grid) -> Solution:
        order = np.argsort(self.Cs_, kind="stable")
        ranked = grid.scores[:, order].reshape(len(grid.scores), -1)
        rank: Any
        ratio: Any
        rank, ratio = divmod(best_penalty(ranked), len(self.l1_ratios_))
        if self.one_standard_error:
            rank = best_penalty(grid.scores[:, order, ratio], one_standard_error=True)
        folds = np.flatnonzero(~np.isnan(ranked).all(axis=1))
        if not (self.refit or self.one_standard_error):
            rank, ratio = np.divmod(np.nanargmax(ranked[folds], axis=1), len(self.l1_ratios_))
        self.C_: Any = float(np.mean(self.Cs_[order[rank]]))
        self.alpha_: Any = float(np.mean(self.alphas_[order[rank]]))
        if np.ndim(rank) and self._is_by_alpha():  # the folds' choices are averaged as given
            self.C_ = float(inverse(self.alpha_))
        elif np.ndim(rank):
            self.alpha_ = float(inverse(self.C_))
        self.l1_ratio_: Any = float(np.mean(self.l1_ratios_[ratio]))
        mean, lead = grid.parameters[folds, order[rank], ratio].mean(axis=0), training.problem.lead
        if not self.refit:
            return Solution(mean[:1] * lead, mean[lead:], np.nan, Status.CONVERGED, 0)
        chosen = replace(penalty, C=self.C_, l1_ratio=self.l1_ratio_)
        with progress_bar("Refitting", self.verbose) as show:
            return solve(training.problem, chosen, self._options(training, show), mean)

    def _publish(self, grid: _Grid, lead: int) -> None:
        paths = np.roll(grid.parameters, -lead, axis=3).swapaxes(3, 4)
        self.coefs_paths_: Any
        self.scores_: Any
        if self.use_legacy_attributes in (False, "deprecated"):
            self.scores_, self.coefs_paths_ = grid.scores.swapaxes(1, 2), paths.swapaxes(1, 2)
            self.n_iter_ = grid.iterations.swapaxes(1, 2)
            return
        by_ratio = np.s_[:, :, :] if self._ratios_given() else np.s_[:, :, 0]
        classes = self.classes_[-len(self.coef_) :]
        self.scores_ = {label: grid.scores[by_ratio].copy() for label in classes}
        self.coefs_paths_ = {label: paths[by_ratio][..., k, :] for k, label in enumerate(classes)}
        self.n_iter_ = grid.iterations[by_ratio][None]
        self.alpha_, self.C_ = np.full(len(classes), self.alpha_), np.full(len(classes), self.C_)
        self.l1_ratio_ = np.full(len(classes), self.l1_ratio_)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **params: Any
    ) -> float:
        """The value of `scoring` or, without one, the accuracy."""
        if is_dask(X) and is_unset(self.scoring) and not params:
            return super().score(X, y, sample_weight, offset)
        arguments = self._route(sample_weight, params, "score")[1]
        model = self if offset is None else ScoredModel.like(self, offset)
        return float(self._scorer()(model, X, y, **arguments))

    def _scorer(self) -> Any:
        scorer = get_scorer("accuracy" if is_unset(self.scoring) else self.scoring)
        if is_unset(self.scoring) or isinstance(self.scoring, str):
            # The user has no hold on this scorer, and so no way to ask for the weights.
            with config_context(enable_metadata_routing=True):
                scorer.set_score_request(sample_weight=True)
        return scorer

    def get_metadata_routing(self) -> Any:
        """Where arguments of `fit` and `score` go, under scikit-learn's metadata routing."""
        router = MetadataRouter(owner=self).add_self_request(self)
        router.add(
            splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )
        both = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        return router.add(scorer=self._scorer(), method_mapping=both)
