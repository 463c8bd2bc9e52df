"""`oddsmith learn`: gradient descent on the Iris flowers."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from oddsmith.errors import OddsmithError

PICTURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def learn(
    plot: Annotated[
        Path | None, typer.Option(help="Save the decision regions and the loss curve here.")
    ] = None,
    eta: Annotated[float, typer.Option(help="The learning rate.")] = 0.3,
    n_iter: Annotated[int, typer.Option(min=1, help="The number of steps.")] = 1000,
) -> None:
    """Watch gradient descent learn to tell two species of iris apart."""
    if plot and plot.suffix.lower() not in PICTURE_SUFFIXES:
        raise OddsmithError(
            f"Cannot tell which kind of picture {str(plot)!r} is. "
            f"End its name with one of {', '.join(PICTURE_SUFFIXES)}."
        )
    from oddsmith.learn import LearningRateWarning, LogisticRegressionGD, iris

    split = iris.load_split()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LearningRateWarning)
        classifier = LogisticRegressionGD(eta, n_iter).fit(split.X_train, split.y_train)
    for warning in caught:
        typer.echo(f"oddsmith: {warning.message}", err=True)

    print(f"Iris: setosa (0) or versicolor (1), from {len(split.y_train)} training flowers")
    print(f"Gradient descent with eta={eta:g} and n_iter={n_iter}\n")
    print(f"{'Before step':<14}{'Loss':>10}")
    for step in sorted({10**power for power in range(len(str(n_iter)))} | {n_iter}):
        print(f"{step:<14}{classifier.losses_[step - 1]:>10.6f}")
    print(f"\n{'Standardised':<14}{'Weight':>10}")
    for name, weight in zip([*iris.FEATURES, "bias"], [*classifier.w_, classifier.b_], strict=True):
        print(f"{name:<14}{weight:>10.6f}")
    right = (classifier.predict(split.X_test) == split.y_test).sum()
    print(f"\nTest flowers classified correctly: {right} of {len(split.y_test)}\n")
    print("A straight line separates these two species, so the weights never settle:")
    print("more steps make them larger, and the loss falls towards 0 without reaching it.")

    if plot:
        iris.draw(classifier, split).savefig(plot, dpi=100)
        typer.echo(f"Saved {plot}", err=True)
