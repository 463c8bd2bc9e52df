"""A plan as an ONNX graph of standard operators, in float64.

Each node is a vector with an entry for each row. ONNX has IEEE arithmetic, so NaN needs no guard.
"""

import itertools
import json
import math
import os
from collections.abc import Iterable, Sequence
from functools import reduce
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError, needing
from oddsmith.export.plan import VOID, Block, Column, Key, Lookup, Node, Op, Plan
from oddsmith.tables.files import atomic_write

with needing("onnx", "onnx", "An ONNX export"):
    from onnx import TensorProto, helper, numpy_helper

_ML = "ai.onnx.ml"
_OPSETS = {"": 19, _ML: 4}  # the first with Equal on strings, and LabelEncoder on doubles
_IR_VERSION = 9
_MAX_BYTES = 2_000_000_000  # protobuf's limit
_OPERATORS = {
    "*": "Mul",
    "/": "Div",
    "**": "Pow",
    "neg": "Neg",
    "abs": "Abs",
    "exp": "Exp",
    "log": "Log",
    "sqrt": "Sqrt",
}
_TESTS = {"==": "Equal", "<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual"}


def write_onnx(
    plan: Plan,
    path: str | os.PathLike[str],
    inputs: Iterable[Path] = (),
    *,
    dtype: Any = np.float64,
    both_classes: bool = False,
) -> None:
    """`dtype` is that of the matrices taken. `both_classes` gives a binary model two columns."""
    with atomic_write(path, inputs) as draft:
        graph = _Graph(plan, np.dtype(dtype))
        draft.write_bytes(graph.model(both_classes).SerializeToString())


class _Graph:
    def __init__(self, plan: Plan, dtype: np.dtype[Any]) -> None:
        self.plan, self._dtype = plan, dtype
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._bytes = 0
        self._known: dict[Any, str] = {}
        names = [column.name for column in plan.columns]
        self._taken = {*names, *(features.name for features in plan.features), "probability"}
        self._fresh = (name for i in itertools.count() if (name := f"v{i}") not in self._taken)
        self._inputs = {name: name for name in names}
        if "probability" in names:  # one name cannot be both an input and an output
            self._inputs["probability"] = self._spare("probability_input")

    def model(self, both_classes: bool) -> Any:
        plan = self.plan
        scores = self._scores()
        # Zero times a score is NaN just where the score is not finite.
        flaw = self._op("ReduceSum", self._op("Mul", scores, 0.0), np.array([1]))
        shares = self._link(self._op("Add", scores, flaw))
        flat = plan.is_binary and not both_classes
        event = self._op("Gather", shares, np.array(1), axis=1) if plan.is_binary else ""
        if plan.is_binary:
            is_event = self._op("GreaterOrEqual", event, plan.threshold)
            chosen = self._op("Cast", is_event, to=TensorProto.INT64)
        else:
            chosen = self._op("ArgMax", shares, axis=1, keepdims=0)
        unscored = self._op("IsNaN", self._op("Squeeze", flaw, np.array([1])))
        labels = _labels(plan.levels)
        label = self._op("Gather", labels, self._op("Where", unscored, np.array(VOID), chosen))

        width = [] if flat else [len(plan.levels)]
        outputs = [
            self._output("probability", event if flat else shares, np.dtype(np.float64), width),
            self._output(self._spare("prediction"), label, labels.dtype, []),
        ]
        graph = helper.make_graph(
            self._nodes, "oddsmith", self._signature(), outputs, self._constants
        )
        model = helper.make_model(
            graph,
            ir_version=_IR_VERSION,
            opset_imports=list(itertools.starmap(helper.make_opsetid, _OPSETS.items())),
            producer_name="oddsmith",
            producer_version=version("oddsmith"),
        )
        helper.set_model_props(model, {"levels": json.dumps(list(plan.names))})
        return model

    def _signature(self) -> list[Any]:
        plan = self.plan
        vectors = [
            _declare(self._inputs[c.name], np.dtype(object if c.kind == "text" else float), [])
            for c in plan.columns
        ]
        matrices = [_declare(f.name, self._dtype, [len(f.coefficients)]) for f in plan.features]
        return matrices + vectors

    def _output(self, name: str, value: str, dtype: np.dtype[Any], width: list[int]) -> Any:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        return _declare(name, dtype, width)

    def _spare(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _op(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """An operand is a tensor's name, or else a constant."""
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        name = next(self._fresh)
        self._nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def _constant(self, value: float | np.ndarray) -> str:
        array = np.asarray(value)
        self._bytes += array.nbytes
        if self._bytes > _MAX_BYTES:
            raise OddsmithError(
                "The model's coefficients take over 2 GB, which is the most that an ONNX file "
                "holds. Fit it on fewer columns or classes."
            )
        # Zeros differ by sign and NaN differs from itself, so small constants go by their bytes.
        identity = (array.dtype, array.shape, array.tobytes()) if array.size == 1 else object()
        if identity not in self._known:
            self._known[identity] = next(self._fresh)
            self._constants.append(numpy_helper.from_array(array, self._known[identity]))
        return self._known[identity]

    def _scores(self) -> str:
        """A row for each input row, and a column for each linear predictor."""
        terms = [term for block in self.plan.blocks for term in self._terms(block)]
        for features in self.plan.features:
            matrix = self._op("Cast", features.name, to=TensorProto.DOUBLE)
            terms.append(self._op("MatMul", matrix, features.coefficients))
        return self._sum([*terms, self._constant(self.plan.intercepts[None])])

    def _terms(self, block: Block) -> list[str]:
        tables = block.tables
        if not block.keys:
            if not tables:
                return []
            matrix = self._op("Concat", *map(self._upright, tables), axis=1)
            return [self._op("MatMul", matrix, np.array(list(tables.values())))]
        terms = []
        for value, table in tables.items():
            rows = self._look_up(block.keys, table.reshape(-1, table.shape[-1]))
            terms.append(rows if value == 1.0 else self._op("Mul", rows, self._upright(value)))
        return terms

    def _upright(self, node: Node) -> str:
        return self._op("Unsqueeze", self._value(node), np.array([1]))

    def _sum(self, operands: Sequence[str]) -> str:
        return reduce(lambda a, b: self._op("Add", a, b), operands)

    def _link(self, scores: str) -> str:
        """A column for each level."""
        plan = self.plan
        if plan.is_binary:
            return self._sigmoid(self._op("Mul", scores, np.array([-1.0, 1.0])))
        if plan.cuts is None:
            # Softmax would do, but onnxruntime's gives NaN for scores that are very far apart.
            top = self._op("ReduceMax", scores, np.array([1]))
            odds = self._op("Exp", self._op("Sub", scores, top))
            return self._op("Div", odds, self._op("ReduceSum", odds, np.array([1])))
        low, high = plan.cuts.T
        above, below = self._op("Sub", scores, low), self._op("Sub", high, scores)
        both = self._op("Mul", self._sigmoid(above), self._sigmoid(below))
        return self._op("Mul", both, -np.expm1(low - high))

    def _sigmoid(self, z: str) -> str:
        # Runtimes approximate Sigmoid, and lose the tails.
        return self._op("Reciprocal", self._op("Add", self._op("Exp", self._op("Neg", z)), 1.0))

    def _look_up(self, keys: tuple[Key, ...], table: Floats) -> str:
        """`table` has a row for each combination of cases. VOID picks an added row of NaN."""
        padded = np.concatenate([table, np.full_like(table[:1], np.nan)])
        return self._op("Gather", padded, self._cases(keys))

    def _cases(self, keys: tuple[Key, ...]) -> str:
        if keys not in self._known:
            if len(keys) == 1:
                self._known[keys] = self._encode(keys[0])
            else:
                first, last = self._cases(keys[:-1]), self._cases(keys[-1:])
                cell = self._op("Add", self._op("Mul", first, np.array(keys[-1].size)), last)
                void = self._op("Less", self._op("Min", first, last), np.array(0))
                self._known[keys] = self._op("Where", void, np.array(VOID), cell)
        return self._known[keys]

    def _encode(self, key: Key) -> str:
        is_text = isinstance(key.value, Column) and key.value.kind == "text"
        codes = dict.fromkeys(_absent(key.value), key.missing) | dict(key.codes)
        return self._op(
            "LabelEncoder",
            self._value(key.value),
            domain=_ML,
            keys_tensor=numpy_helper.from_array(np.array([*codes], object if is_text else float)),
            values_tensor=numpy_helper.from_array(np.array([*codes.values()], np.int64)),
            default_tensor=numpy_helper.from_array(np.array([key.unseen], np.int64)),
        )

    def _value(self, node: Node) -> str:
        if isinstance(node, float):
            return self._constant(node)
        if isinstance(node, Column):
            return self._inputs[node.name]
        if node not in self._known:
            if isinstance(node, Lookup):
                self._known[node] = self._look_up((node.key,), node.table)
            else:
                self._known[node] = self._apply(node)
        return self._known[node]

    def _apply(self, node: Op) -> str:
        x, *others = operands = list(map(self._value, node.args))
        match node.op:
            case "+":
                return self._sum(operands)
            case "log1p":  # near 0, 1 + x would lose the digits of x
                small = self._op("Div", self._op("Add", x, x), self._op("Add", x, 2.0))
                is_small = self._op("Less", self._op("Abs", x), 1e-5)
                return self._op("Where", is_small, small, self._op("Log", self._op("Add", x, 1.0)))
            case "fill":
                return self._op("Where", self._op("IsNaN", x), others[0], x)
            case "missing":
                return self._number(self._op("IsNaN", x))
            case "same_text":
                return self._number(self._op("Equal", *operands))
            case "blank":
                for mark in others:
                    x = self._op("Where", self._op("Equal", x, mark), math.nan, x)
                return x
            case "piece":
                passed = [self._number(self._op("GreaterOrEqual", x, knot)) for knot in others]
                return self._sum(passed)
            case op if op in _OPERATORS:
                return self._op(_OPERATORS[op], *operands)
        truth = self._op(_TESTS.get(node.op, "Equal"), *operands)
        truth = self._op("Not", truth) if node.op == "!=" else truth
        unknown = self._op("Or", *(self._op("IsNaN", operand) for operand in operands))
        return self._op("Where", unknown, math.nan, self._number(truth))

    def _number(self, truth: str) -> str:
        return self._op("Cast", truth, to=TensorProto.DOUBLE)


def _absent(node: Node) -> Sequence[str | float]:
    """What stands for a missing value. A string tensor has no null, so there it is "".

    onnxruntime turns Python's missing values into words, which count too if they are no labels.
    """
    if not isinstance(node, Column) or node.kind != "text":
        return [math.nan]
    if node.labels is None:
        return [""]
    return [text for text in ("", "None", "nan", "<NA>", *node.blanks) if text not in node.labels]


def _declare(name: str, dtype: np.dtype[Any], width: list[int]) -> Any:
    element = helper.np_dtype_to_tensor_dtype(dtype)
    return helper.make_tensor_value_info(name, element, ["rows", *width])


def _labels(levels: Sequence[str | bool | int | float]) -> np.ndarray:
    """The levels, then what an unscored row gets. Numbers that a double would round are text."""
    if all(not isinstance(level, str) and float(level) == level for level in levels):
        return np.array([*levels, np.nan], np.float64)
    return np.array([*map(str, levels), ""], object)
