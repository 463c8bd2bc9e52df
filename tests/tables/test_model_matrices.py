"""Designs against R's `model.matrix`, on the training rows and on rows beyond their range."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from tables.designs import dense, learn

STORED = json.loads(Path(__file__).with_name("model_matrices.json").read_text())
DATA = pl.DataFrame(STORED["data"], strict=False)
BOTH = pl.concat([DATA, pl.DataFrame(STORED["new"], strict=False)], how="vertical_relaxed")


def plain(name):
    """A column's name without the marks on which R and oddsmith differ."""
    return re.sub(r"""[\s\[\]'"]""", "", name.replace("C(k)", "k")).lower()


@pytest.mark.parametrize("case", STORED["cases"], ids=lambda case: case["formula"])
def test_design_is_that_of_r(case):
    encoding = learn(f"y ~ {case['formula']}", DATA).encoding
    first = int(case["intercept"])
    assert encoding.intercept == case["intercept"]
    expected = [plain(name) for name in case["names"][first:]]
    if case["formula"] == "spline(x, 1)":
        expected = ["spline(x,1)1"]  # R numbers no lone column
    assert [plain(name) for name in encoding.column_names] == expected
    digest = np.sin(np.arange(1, BOTH.height + 1)) @ dense(encoding, BOTH)
    np.testing.assert_allclose(digest, case["digest"][first:], rtol=1e-10, atol=1e-11)
