"""The test between two nested fits, on the same rows."""

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.design import table_design
from oddsmith.errors import OddsmithError
from oddsmith.inference.engine import design_parts
from oddsmith.inference.sample import Sample, used_rows
from oddsmith.inference.term_tests import Tester, complement, design_gram, regress, table_of_tests
from oddsmith.tables.files import SparseReader, TableReader
from oddsmith.tables.training import Training, prepare

_LEFT_OVER = 1e-9


def compare(small: Sample, reader: TableReader | SparseReader, large: Sample) -> pl.DataFrame:
    """`reader` holds the smaller fit's table, which is encoded anew if it used more rows."""
    for sample in (small, large):
        sample.state.need_errors("tests")
    _check_alike(small, large)
    for sample in (small, large):
        sample.setup.pieces.whole("A test between two fits")
    training, rows = small.training, used_rows(large.training)
    if len(rows) < training.n_rows and np.isin(rows, used_rows(training)).all():
        training = prepare(small.state.formula, reader, training.roles, only=rows)
    if not _same_observations(training, large.training):
        raise OddsmithError(
            "The two fits are not on the same rows in the same order, with the same outcomes, "
            "weights and offsets. "
            "Fit both to one table, with the same `missing`; rows that only the larger model "
            "drops are allowed for."
        )
    tester = Tester(large)
    result = np.array([tester.test(_constraints(training, large))])
    if not result[0, 1]:
        raise OddsmithError("The two fits are the same model, so there is nothing to test.")
    return (
        table_of_tests([""], result, tester.name)
        .drop("term")
        .with_columns(n_rows=len(rows), n_left_out=small.training.n_rows - training.n_rows)
    )


def _check_alike(small: Sample, large: Sample) -> None:
    families = [sample.state.outcome.family for sample in (small, large)]
    if families[0] != families[1]:
        raise OddsmithError(
            f"One fit is {families[0]} and the other {families[1]}, so neither is part of the "
            "other. To check an ordinal fit's assumption, use proportional_odds_test()."
        )
    errors = [(e.kind, e.cluster, e.survey) for e in (small.state.errors, large.state.errors)]
    if errors[0] != errors[1]:
        raise OddsmithError(
            "Give both fits the same `cluster`, `covariance` and `sampling_weights`."
        )
    if small.state.encoding.matrix or large.state.encoding.matrix:
        raise OddsmithError("Fits to LIBSVM files have no terms to compare. Use evaluate().")


def _same_observations(one: Training, other: Training) -> bool:
    def facts(training: Training) -> list[Array]:
        rows = training.response.rows
        optional = rows.weight, training.encoding.offset(rows.columns)
        return [used_rows(training), *(np.empty(0) if x is None else x for x in optional)]

    if not all(map(np.array_equal, facts(one), facts(other), strict=True)):
        return False
    ours, theirs, k = one.response.classes, other.response.classes, len(one.outcome.levels)
    if len(ours) != len(theirs) or k != len(other.outcome.levels):
        return False
    renamed = np.arange(k)
    if one.outcome.family != "ordinal":  # the event or the reference makes no difference
        renamed[ours] = theirs
    return np.array_equal(renamed[ours], theirs)


def _constraints(small: Training, large: Sample) -> Floats:
    """What the larger model's coefficients must obey to be a case of the smaller model."""
    likelihood, setup, rows = large.likelihood, large.setup, small.response.rows
    parts = design_parts(small.encoding, small.encoding.factor_values(rows.columns))
    joined = table_design(
        [*design_parts(setup.encoding, setup.pieces.whole("").values), *parts], rows.n
    )
    n_large, centre = setup.encoding.n_columns, joined.centre()
    centre[likelihood.columns] = likelihood.problem.centre
    centre[n_large:] *= small.encoding.intercept
    gram = design_gram(joined, centre)

    basis = np.append(0, likelihood.columns + 1)[int(not likelihood.lead) :]
    others = np.append(0, np.arange(n_large + 1, len(gram)))[int(not small.encoding.intercept) :]
    combinations, left = regress(gram, basis, others)
    if (left > _LEFT_OVER).any():
        positions = np.concatenate([[-1], *small.encoding.part_positions])[-len(others) :]
        name = [*small.encoding.column_names, "the intercept"][positions[left.argmax()]]
        raise OddsmithError(
            f"The fits are not nested: {large.state.formula!r} cannot reproduce {name!r}. "
            "Compare them by AIC on the same rows, or by evaluate()."
        )
    lengths = np.sqrt(gram.diagonal())
    constraints = complement(combinations, lengths[basis], lengths[others])
    if likelihood.lead > 1:  # both have all the cut points
        constraints = np.pad(constraints[:, 1:], [(0, 0), (likelihood.lead, 0)])
    return constraints
