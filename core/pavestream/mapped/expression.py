"""An expression over pavings as data: a tree of plain dictionaries, whose operations come from fixed tables."""

import reprlib
import sys
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from pavestream.errors import InputError
from pavestream.mapped import arithmetic
from pavestream.mapped.deferred import operate
from pavestream.mapped.paving import MappedPaving
from pavestream.numerics.arrays import Floats

MAX_DEPTH, MAX_NODES, MAX_TERMS, MAX_FUNCTION_COLUMNS = 16, 64, 8, 8

_SIGNS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "min": "minimum", "max": "maximum"}
_UNARY = "abs", "negative", "sign", "sqrt", "square", "exp", "expm1", "log", "log2", "log10", "log1p"
_TRIGONOMETRIC = "sin", "cos", "tan", "arctan", "tanh"
_BINARY = *_SIGNS.values(), "power", "greater", "less"
_FUNCTIONS: dict[str, np.ufunc] = {name: getattr(np, name) for name in (*_BINARY, *_UNARY, *_TRIGONOMETRIC)}
_FOLDED = "add", "multiply", "minimum", "maximum"  # these take any number of arguments from two
# Each method, and the field that holds its argument.
_METHODS = {
    "normalised": None,
    "simplified": None,
    "marginal": "columns",
    "slice": "given",
    "conditional": "given",
    "region": "level",
}

Term = dict[str, Any]


class Expression:
    """A node is a number, a term `{"stream": ...}` that stands for a paving, or `{"op": ..., "args": [nodes]}`.

    `{"function": formula, "root": {name: [low, high]}}` is paved to the tolerance. In a formula, `{"column": name}`
    takes the place of terms.
    """

    def __init__(self, tree: Any) -> None:
        """The whole tree is checked before anything is worked out."""
        self.terms: list[Term] = []  # the distinct ones, in order
        self._tree, self._nodes = tree, 0
        if not self._check(tree, 1):
            raise InputError("an expression needs at least one stream or function")

    def evaluate(
        self, pavings: Sequence[MappedPaving], tolerance: float, max_leaves: int, before_step: Callable[[], None]
    ) -> MappedPaving:
        """With a paving for each of `terms`. `before_step` may raise, to stop the work."""

        def value(node: Any) -> Any:
            if not isinstance(node, dict):
                return float(node)
            if "stream" in node:
                return pavings[self.terms.index(node)]
            if "function" in node:
                return _paved(node, tolerance, max_leaves, before_step)
            name, result = str(_SIGNS.get(node["op"], node["op"])), value(node["args"][0])
            for operands in [[each] for each in node["args"][1:]] or [[]]:
                rest = [value(each) for each in operands]
                before_step()
                if name in _FUNCTIONS:
                    result = operate(_FUNCTIONS[name], [result, *rest], tolerance, max_leaves)
                else:
                    field = _METHODS[name]
                    result = getattr(result, name)(*([_by_column(result, node[field])] if field else []))
            return result

        found: MappedPaving = value(self._tree)
        return found

    def _check(self, node: Any, depth: int, root: dict[str, Any] | None = None) -> bool:
        """Whether the node is a paving, and not a number. Within a formula, `root` is that of its function."""
        self._nodes += 1
        if depth > MAX_DEPTH or self._nodes > MAX_NODES:
            raise InputError(f"an expression has at most {MAX_NODES} nodes, nested at most {MAX_DEPTH} deep")
        if type(node) in (int, float) and abs(node) <= sys.float_info.max:
            return False
        if isinstance(node, dict) and root is None and node.keys() == {"function", "root"}:
            if not isinstance(node["root"], dict) or not 1 <= len(node["root"]) <= MAX_FUNCTION_COLUMNS:
                raise InputError(f"a function's root maps 1 to {MAX_FUNCTION_COLUMNS} names to their [low, high]")
            self._check(node["function"], depth + 1, node["root"])
            return True
        if root is not None and not (isinstance(node, dict) and node.keys() == {"op", "args"}):
            if node not in [{"column": name} for name in root]:
                raise InputError(f"a formula has numbers, ops and the columns of its root, not {reprlib.repr(node)}")
            return True
        if not isinstance(node, dict) or not isinstance(node.get("stream", node.get("op")), str):
            raise InputError(
                f"a node is a number, a `stream`, an `op` or a `function` with a `root`, not {reprlib.repr(node)}"
            )
        if "stream" in node:
            self.terms += [] if node in self.terms else [node]
            if len(self.terms) > MAX_TERMS:
                raise InputError(f"an expression has at most {MAX_TERMS} different histograms")
            return True
        name, arguments = str(_SIGNS.get(node["op"], node["op"])), node.get("args")
        if name not in (known := [*_FUNCTIONS, *(() if root else _METHODS)]):
            raise InputError(f"there is no op {reprlib.repr(name)}. There are {', '.join(known)}")
        if node.keys() != (fields := {"op", "args", _METHODS.get(name) or "op"}):
            raise InputError(f"{name} has the fields {sorted(fields)}, but {reprlib.repr(list(node))} were given")
        least, folded = 1 + (name in _BINARY), name in _FOLDED
        if not isinstance(arguments, list) or not (len(arguments) >= least if folded else len(arguments) == least):
            raise InputError(f"the args of {name} are a list of {least}{' or more' if folded else ''}")
        if not any([self._check(each, depth + 1, root) for each in arguments][:2]) and root is None:
            raise InputError(f"{name} needs a paving among its first {least} args, and not only numbers")
        return True


def _paved(node: dict[str, Any], tolerance: float, max_leaves: int, before_step: Callable[[], None]) -> MappedPaving:
    names = list(node["root"])

    def at(formula: Any, points: Floats) -> Floats:
        if not isinstance(formula, dict):
            return np.full(len(points), float(formula))
        if "column" in formula:
            return points[:, names.index(formula["column"])]
        before_step()
        function = partial(arithmetic.apply, _FUNCTIONS[_SIGNS.get(formula["op"]) or formula["op"]])
        operands = [at(each, points) for each in formula["args"]]
        return reduce(function, operands) if len(operands) > 1 else function(operands[0])

    root = list(node["root"].values())
    return MappedPaving.from_function(
        partial(at, node["function"]), root, tolerance, columns=names, max_leaves=max_leaves
    )


def _by_column(paving: MappedPaving, argument: Any) -> Any:
    """The keys of a JSON object are text, so one of digits that names no column is an index."""
    if not isinstance(argument, dict):
        return argument
    indices = {str(axis): axis for axis in range(paving.dim) if str(axis) not in (paving.columns or ())}
    return {indices.get(key, key): value for key, value in argument.items()}
