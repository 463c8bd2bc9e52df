"""How small and how large a node's value can be, which tells where overflow needs no guard."""

import math
import sys

import numpy as np

from oddsmith.export.plan import Column, Lookup, Node, is_test

LEAST, MOST = math.ulp(0.0), sys.float_info.max


def sizes(node: Node, clipped: bool = True) -> tuple[float, float]:
    """Bounds on the absolute value, where that is neither zero nor infinite.

    Unless `clipped`, they pass the range of a double if the node's own operation can.
    """
    low, high = _sizes(node)
    return (max(low, LEAST), min(high, MOST)) if clipped else (low, high)


def _sizes(node: Node) -> tuple[float, float]:
    if isinstance(node, float | Lookup):
        values = np.abs([node] if isinstance(node, float) else node.table)
        values = values[np.isfinite(values) & (values > 0)]
        return (float(values.min()), float(values.max())) if len(values) else (1.0, 1.0)
    if isinstance(node, Column):
        return {"boolean": (1.0, 1.0), "time": (1e-12, 1e10)}.get(node.kind, (LEAST, MOST))
    if is_test(node):
        return 1.0, 1.0
    lows, highs = zip(*map(sizes, node.args), strict=True)
    match node.op:
        case "neg" | "abs" | "fill" | "blank":
            return min(lows), max(highs)
        case "+":  # what is left after cancelling is at least an operand's last digit
            shifts = [abs(x) for x in node.args if isinstance(x, float) and x]
            finest = shifts[0] if shifts and len(node.args) == 2 else min(lows)
            return finest * 1e-17, sum(highs)
        case "*":
            return lows[0] * lows[1], highs[0] * highs[1]
        case "/":
            return lows[0] / highs[1], highs[0] / lows[1]
        case "log":
            return 1e-17, 746.0
        case "log1p":
            return min(lows[0] / 2, 0.5), 746.0
        case "sqrt":
            return math.sqrt(lows[0]), math.sqrt(highs[0])
    return LEAST, MOST
