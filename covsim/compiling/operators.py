"""A pass of numba's compiler that mends arithmetic and indexing, once the types are known.

numba's whole numbers wrap around, its indexing by arrays does not check their lengths, and it leaves out a step whose
result is not read, though NumPy would have warned of it.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial

from numba import types
from numba.core import ir
from numba.core.compiler import StateDict
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.errors import TypingError

from covsim.compiling.guards import called
from covsim.compiling.obstacle import Obstacle
from covsim.kernels import like_python
from covsim.kernels.compiler import keep

StandIn = Callable[..., object] | None  # None leaves it to numba

_OF_WHOLE_NUMBERS: dict[object, StandIn] = {
    operator.add: like_python.add,
    operator.sub: like_python.subtract,
    operator.mul: like_python.multiply,
    operator.pow: like_python.whole_power,
}
_IN_PLACE: dict[object, StandIn] = {
    operator.add: like_python.add_in_place,
    operator.sub: like_python.subtract_in_place,
    operator.mul: like_python.multiply_in_place,
    operator.truediv: like_python.divide_in_place,
}


class _Unchecked(Exception):
    """There is no stand-in, and numba's own cannot be trusted."""


def _is_flat(kind: types.Type, of: type = types.Type) -> bool:
    return isinstance(kind, types.Array) and kind.ndim == 1 and isinstance(kind.dtype, of)


def _for_arithmetic(operation: object, left: types.Type, right: types.Type) -> StandIn:
    if operation is operator.lshift:
        raise _Unchecked
    if left == right == types.boolean and operation in (operator.add, operator.sub):
        return like_python.add_truths
    if all(isinstance(kind, types.Integer | types.Boolean) for kind in (left, right)):
        return _OF_WHOLE_NUMBERS.get(operation)
    if operation is not operator.pow or not isinstance(right, types.Number):
        return None
    if isinstance(left, types.Number):
        return like_python.power
    if left.dtype == types.float64:
        return like_python.powers
    return like_python.whole_powers if isinstance(right, types.Integer) else None


def _for_array_in_place(operation: object, left: types.Type, right: types.Type) -> StandIn:
    """numba would let `x[1:] -= x[:-1]` read what it has just written."""
    if not isinstance(right, types.Array):
        return None
    if operation not in _IN_PLACE:
        raise _Unchecked
    return _IN_PLACE[operation]


def _is_simple(index: types.Type) -> bool:
    parts = index if isinstance(index, types.BaseTuple) else [index]
    return all(isinstance(part, types.Integer | types.SliceType | types.NoneType) for part in parts)


def _for_reading(target: types.Type, index: types.Type) -> StandIn:
    if not isinstance(target, types.Array) or _is_simple(index):
        return None
    if isinstance(index, types.Array) and index.dtype == types.boolean and index.ndim == target.ndim:
        return like_python.masked
    if _is_flat(target) and _is_flat(index, types.Integer):
        return like_python.taken
    if target.ndim == 2 and isinstance(index, types.UniTuple) and _is_flat(index.dtype, types.Integer):
        return like_python.taken_in_pairs
    raise _Unchecked


def _for_writing(target: types.Type, index: types.Type, value: types.Type) -> StandIn:
    if not isinstance(target, types.Array) or _is_simple(index):
        return None
    if _is_flat(target) and _is_flat(index, types.Boolean):
        return like_python.set_each_masked if _is_flat(value) else like_python.set_masked
    raise _Unchecked


@register_pass(mutates_CFG=False, analysis_only=False)
class MendOperators(FunctionPass):  # type: ignore[misc]
    """Each stand-in returns the type that numba's own operation would."""

    _name = "covsim_operators"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: StateDict) -> bool:
        """Returns True, for "it was changed"."""
        for block in state.func_ir.blocks.values():
            body = []
            for statement in block.body:
                try:
                    body += _mended(state, statement)
                except _Unchecked, TypingError:
                    where = statement.loc
                    raise Obstacle("this kind of operation is not compiled", where.filename, where.line) from None
            block.body = body
        return True


def _kinds(state: StateDict, variables: Sequence[ir.Var]) -> list[types.Type]:
    return [types.unliteral(state.typemap[variable.name]) for variable in variables]


def _mended(state: StateDict, statement: ir.Stmt) -> list[ir.Stmt]:
    kinds = partial(_kinds, state)
    value = statement.value if isinstance(statement, ir.Assign) else None
    op = value.op if isinstance(value, ir.Expr) else ""
    stand_in = None
    if op in ("binop", "inplace_binop"):
        operands = [value.lhs, value.rhs]  # type: ignore[union-attr]
        left, right = kinds(operands)
        if op == "binop":
            stand_in = _for_arithmetic(value.fn, left, right)  # type: ignore[union-attr]
        else:
            choose = _for_array_in_place if isinstance(left, types.Array) else _for_arithmetic
            stand_in = choose(value.immutable_fn, left, right)  # type: ignore[union-attr]
    elif op == "getitem":
        operands = [value.value, value.index]  # type: ignore[union-attr]
        stand_in = _for_reading(*kinds(operands))
    elif isinstance(statement, ir.SetItem):
        operands = [statement.target, statement.index, statement.value]
        stand_in = _for_writing(*kinds(operands))
    mended = [statement]
    if stand_in:
        mended = _call(state, stand_in, operands, statement.target if value else None)
    if op in ("binop", "inplace_binop", "call") and state.typemap[statement.target.name] == types.float64:
        mended += _call(state, keep, [statement.target], None)
    return mended


def _call(state: StateDict, function: object, operands: list[ir.Var], result: ir.Var | None) -> list[ir.Stmt]:
    """Typed statements for `result = function(*operands)`."""
    if result is None:
        result = operands[0].scope.redefine("$nothing", operands[0].loc)
        state.typemap[result.name] = types.none
    naming, calling = called(function, operands, result)
    kind = state.typemap[naming.target.name] = state.typingctx.resolve_value_type(function)
    signature = state.typingctx.resolve_function_type(kind, _kinds(state, operands), {})
    if signature is None:
        raise _Unchecked
    state.calltypes[calling.value] = signature
    return [naming, calling]
