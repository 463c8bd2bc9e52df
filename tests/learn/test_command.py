import subprocess
import sys

import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

from oddsmith import OddsmithError
from oddsmith.cli import app


def learn(*arguments):
    return CliRunner().invoke(app, ["learn", *map(str, arguments)], catch_exceptions=False)


def test_the_iris_run(tmp_path):
    result = learn("--plot", tmp_path / "iris.png")
    assert result.exit_code == 0
    for expected in ["0.688945", "0.009705", "4.148646", "3.259980", "4.070631", "30 of 30"]:
        assert expected in result.stdout
    assert "never settle" in result.stdout
    assert imread(tmp_path / "iris.png").shape[:2] == (380, 900)


def test_a_rising_loss_is_one_line_on_standard_error():
    result = learn("--eta", 100, "--n-iter", 20)
    assert result.exit_code == 0
    assert result.stderr.count("\n") == 1
    assert "learning rate 100 is too large" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--plot", "iris.txt"], "End its name with"), (["--eta", "-1"], "above 0")],
)
def test_bad_options(arguments, message):
    with pytest.raises(OddsmithError, match=message):
        learn(*arguments)


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, oddsmith.learn; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "numba", "scipy", "sklearn"} & set(loaded)
