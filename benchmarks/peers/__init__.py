"""The peers, and the cases that each one enters.

A peer's ``prepare(case, X, y)`` does the untimed work and returns ``fit(tolerance, threads)``.
That returns coefficients and intercepts, a function that works them out afterwards, or a
``measure.Run`` if it measures itself.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from scipy import sparse

from benchmarks.peers import penalised, programs, scikit, statistical

ADELIE_PYTHON = os.environ.get("ODDSMITH_BENCHMARK_ADELIE", ".venv-adelie/bin/python")
OLDER_PYTHON = os.environ.get("ODDSMITH_BENCHMARK_OLDER", ".venv-older/bin/python")
_OLDER = {"cyanure", "glum", "scikit-learn-intelex"}


class Shape(NamedTuple):
    """What decides whether a peer can enter a case."""

    columns: int
    classes: int
    is_sparse: bool

    @property
    def coefficients(self):
        return self.columns * (self.classes if self.classes > 2 else 1)


def shape_of(X, y):
    return Shape(X.shape[1], int(y.max()) + 1, sparse.issparse(X))


@dataclass(frozen=True)
class Peer:
    name: str
    tasks: str
    prepare: Callable
    applies: Callable[[Shape], bool] = lambda shape: True
    python: str = sys.executable


def entering(case, shape):
    """The peers that can do ``case``, with one that converges tightly first."""
    peers = [peer for peer in PEERS if case.task in peer.tasks.split() and peer.applies(shape)]
    return sorted(peers, key=lambda peer: shape.coefficients > 1000 and "cholesky" in peer.name)


def _binary(shape):
    return shape.classes == 2


def _dense(shape):
    return not shape.is_sparse


def _sparse_binary(shape):
    return shape.is_sparse and _binary(shape)


def _hessian_fits(shape):
    return shape.coefficients <= 20_000


def _binary_hessian_fits(shape):
    return _binary(shape) and _hessian_fits(shape)


def _scikit(solver, tasks, applies=Peer.applies, **options):
    name = " ".join(["scikit-learn", solver, *(f"{key}={value}" for key, value in options.items())])
    return Peer(name, tasks, partial(scikit.scikit_learn, solver=solver, **options), applies)


def _variant(name, tasks, prepare, applies=Peer.applies):
    """A peer whose name ends in its solver's."""
    python = OLDER_PYTHON if name.split()[0] in _OLDER else sys.executable
    return Peer(name, tasks, partial(prepare, solver=name.split()[-1]), applies, python)


# Likely winners come first, so that the search can drop the others early.
PEERS = [
    Peer("skglm", "lasso path", penalised.skglm),
    Peer("adelie", "lasso path", penalised.adelie, python=ADELIE_PYTHON),
    Peer("R glmnet", "lasso path", programs.glmnet),
    Peer("R polr", "ordinal", programs.polr),
    Peer("firthmodels", "firth", statistical.firthmodels),
    Peer("pandas and statsmodels", "command", programs.pandas_script),
    _scikit("newton-cholesky", "ridge cv", _hessian_fits),
    _scikit("newton-cg", "ridge cv categories"),
    _variant("scikit-learn-intelex lbfgs", "ridge cv", scikit.intelex, _dense),
    _variant("scikit-learn-intelex newton-cg", "ridge cv", scikit.intelex, _dense),
    _scikit("lbfgs", "ridge cv categories"),
    _scikit("newton-cd", "ridge lasso"),
    _scikit("newton-cd-gram", "ridge lasso", _hessian_fits),
    Peer("liblinear", "ridge lasso", penalised.liblinear, _binary),
    # scikit-learn's liblinear penalises the intercept. Scaling lessens that, but slows it.
    _scikit("liblinear", "ridge", _sparse_binary, intercept_scaling=1),
    _scikit("liblinear", "ridge lasso cv categories", _binary, intercept_scaling=10),
    _scikit("liblinear", "lasso", intercept_scaling=1000),
    _scikit("liblinear", "ridge", _sparse_binary, intercept_scaling=1, dual=True),
    _scikit("liblinear", "ridge", _sparse_binary, intercept_scaling=3, dual=True),
    _variant("glum irls-ls", "ridge cv categories table", statistical.glum, _binary_hessian_fits),
    _variant("glum lbfgs", "ridge categories table", statistical.glum, _binary),
    _variant("glum irls-cd", "lasso", statistical.glum, _hessian_fits),
    _variant("cyanure auto", "ridge lasso", penalised.cyanure),
    _variant("cyanure qning-ista", "ridge", penalised.cyanure),
    _variant("statsmodels newton", "ridge table", statistical.logit, _binary_hessian_fits),
    _variant("statsmodels lbfgs", "ridge table", statistical.logit, _binary_hessian_fits),
    _variant("statsmodels OrderedModel lbfgs", "ordinal", statistical.ordered_model),
    _variant("statsmodels OrderedModel bfgs", "ordinal", statistical.ordered_model),
    _scikit("sag", "ridge cv categories"),
    _scikit("saga", "ridge lasso cv categories"),
]
BY_NAME = {peer.name: peer for peer in PEERS}
