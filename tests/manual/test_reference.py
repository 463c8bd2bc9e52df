"""The reference has every public name, argument, default, flag and extra."""

import inspect
import re
import tomllib
from dataclasses import fields
from pathlib import Path

import polars as pl
import pytest
import typer

import oddsmith
from oddsmith import learn
from oddsmith.cli import app
from oddsmith.tables.files import ReadOptions

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
BIRTHS = pl.read_csv(ROOT / "examples/birthwt.csv")
COMMANDS = typer.main.get_command(app).commands


def code_under(*headings):
    """The code spans between each of these headings and the next one."""
    sections = dict(re.findall(r"^#+ (.*)\n((?:(?!#).*\n)*)", PAGE, re.MULTILINE))
    text = "".join(sections[heading] for heading in headings or sections)
    return {" ".join(span.split()) for span in re.findall("`(.+?)`", text, re.DOTALL)}


class Literal(str):
    __repr__ = str.__str__


def spelling(name, member):
    """A name as the reference gives it: with its arguments, if a user calls it."""
    if name.endswith(("Fit", "Model", "Error", "Warning")):
        return name
    parameters = []
    for parameter in inspect.signature(member).parameters.values():
        default = parameter.default
        if inspect.isclass(default) and default is not parameter.empty:
            default = Literal(default.__name__)
        parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return name + str(inspect.Signature(parameters)).replace("'", '"')


def members(result):
    """All that it has without a leading underscore, but for what scikit-learn adds."""
    for name in dir(result):
        member = inspect.getattr_static(result, name)
        is_inherited = str(getattr(member, "__module__", "")).startswith("sklearn")
        if not name.startswith("_") and not is_inherited:
            yield spelling(name, getattr(result, name)) if inspect.isfunction(member) else name


@pytest.mark.parametrize("module", [oddsmith, learn], ids=lambda module: module.__name__)
def test_names(module):
    assert {spelling(name, getattr(module, name)) for name in module.__all__} <= code_under()


def test_a_fit_and_its_results():
    fit = oddsmith.fit("low ~ lwt", BIRTHS)
    # These are shared between modules, and are no part of the interface.
    internal = {"state", "splits", "summaries()", "summaries_of_use()"}
    assert set(members(fit)) - internal <= code_under("Model", "Fit")
    assert set(members(fit.plot)) <= code_under("Plots")
    assert set(members(fit.evaluate())) - internal <= code_under("Evaluation")
    assert set(members(fit.validate(2))) - internal <= code_under("Validation")
    assert set(members(fit.diagnostics())) <= code_under("Diagnostics")
    assert {name for name in members(fit.summary()) if "to_" in name} <= code_under("Summary")


@pytest.mark.parametrize("name", [name for name in oddsmith.__all__ if "Regression" in name])
def test_estimators(name):
    estimator = getattr(oddsmith, name)().fit(BIRTHS["age", "lwt"], BIRTHS["low"])
    arguments = {*estimator.get_params(), "fit_intercept"}
    assert set(members(estimator)) - arguments <= code_under("Estimators")


def test_other_results():
    X, y = BIRTHS["smoke", "ht"], BIRTHS["low"]
    assert set(members(oddsmith.logistic_path(X, y, 2))) <= code_under("Estimators")
    classifier = learn.LogisticRegressionGD().fit(X, y)
    arguments = set(inspect.signature(type(classifier)).parameters)
    assert set(members(classifier)) - arguments <= code_under("oddsmith.learn")


def test_the_options_for_files():
    assert {field.name for field in fields(ReadOptions)} <= code_under("Fitting a table")


@pytest.mark.parametrize("name", COMMANDS)
def test_flags(name):
    shared = ["Commands", "Fitting a table"] if name == "fit" else ["Commands"]
    listed = {span.split()[0] for span in code_under(f"oddsmith {name}", *shared)}
    flags = {flag for option in COMMANDS[name].params for flag in option.opts if flag[0] == "-"}
    assert flags
    assert flags <= listed


def test_extras():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert set(project["optional-dependencies"]) - {"test", "lint"} <= code_under("Installing")
