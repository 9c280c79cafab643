"""A user's function as numba compiles it for covsim: every name is looked up in the vocabulary, or is an obstacle.

It works on bytecode, so it needs no source file, and it registers nothing that other code in numba could meet.
"""

import dis
import inspect
import operator
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType

import numba
import numpy as np
from numba.core import ir, ir_utils
from numba.core.compiler import CompilerBase, CompileResult, DefaultPassBuilder, StateDict
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.dispatcher import Dispatcher
from numba.core.typed_passes import NopythonTypeInference
from numba.core.untyped_passes import InlineClosureLikes, IRProcessing

from covsim.compiling import guards, vocabulary
from covsim.compiling.obstacle import Obstacle
from covsim.compiling.operators import MendOperators
from covsim.compiling.snapshot import is_small, is_users_function, snapshot
from covsim.kernels import like_numpy

_REFUSED_OPCODES = {
    "STORE_GLOBAL": "it changes a global variable",
    "STORE_ATTR": "it changes an attribute",
    "IMPORT_NAME": "an import inside a function is not compiled",
    "YIELD_VALUE": "a generator is not compiled, though a list in [brackets] is",
}


@dataclass
class Translator:
    """Of one statistic, with its helpers. Use it in a `with` block, for as long as numba compiles."""

    keys: set[tuple[str, ...]] = field(default_factory=set)  # of each dict that it builds
    _helpers: dict[Hashable, Dispatcher] = field(default_factory=dict)
    _under_way: list[tuple[str, int, bytes]] = field(default_factory=list)  # the functions that numba is compiling

    def __enter__(self) -> Translator:
        self._token = _translator.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _translator.reset(self._token)

    def compiled(self, value: object) -> object:
        """What stands for a global, a default or a parameter."""
        if value is None or type(value) in (bool, float, str, np.float64, np.int64, np.bool_):
            return value
        if type(value) is int and abs(value) < 2**53:
            return value
        if isinstance(value, tuple | list | np.ndarray) and not is_small(value):
            raise Obstacle("so large a constant is not compiled")
        if type(value) is tuple or type(value) is list:
            return tuple(map(self.compiled, value))
        if type(value) is np.ndarray and value.dtype in (np.float64, np.int64, np.bool_):
            frozen = value.copy()
            frozen.flags.writeable = False
            return frozen
        with suppress(TypeError):  # it may have no hash
            if value in vocabulary.STAND_INS or value in vocabulary.AS_THEY_ARE:
                return vocabulary.STAND_INS.get(value, value)
        if isinstance(value, Dispatcher) or str(getattr(value, "__module__", "")).startswith("numba."):
            return value
        if isinstance(value, type) and value.__bases__ == (tuple,) and hasattr(value, "_fields"):
            return value
        if is_users_function(value):
            return self._helper(value)
        name = getattr(value, "__name__", None) or f"an object of the class {type(value).__name__}"
        raise Obstacle(f"{name} is not compiled")

    def _helper(self, function: FunctionType) -> Dispatcher:
        if _identity(function.__code__) in self._under_way:
            raise Obstacle("a function that calls itself is not compiled")
        key = snapshot(function)
        if key not in self._helpers:
            _check_bytecode(function.__code__)
            copy = self._without_keyword_only(function)
            self._helpers[key] = numba.njit(copy, boundscheck=True, no_cpython_wrapper=True, pipeline_class=_Compiler)
        return self._helpers[key]

    def _without_keyword_only(self, function: FunctionType) -> FunctionType:
        """A copy with its defaults translated, and no keyword-only parameter, which numba would bind wrongly."""
        code, named = function.__code__, function.__kwdefaults__ or {}
        count = code.co_argcount + code.co_kwonlyargcount
        defaults = [*(function.__defaults__ or ()), *map(named.get, code.co_varnames[code.co_argcount : count])]
        code = code.replace(co_argcount=count, co_kwonlyargcount=0)
        return FunctionType(code, function.__globals__, None, tuple(map(self.compiled, defaults)), function.__closure__)


_translator: ContextVar[Translator] = ContextVar("translator")


def _identity(code: CodeType) -> tuple[str, int, bytes]:
    return code.co_filename, code.co_firstlineno, code.co_code


def _check_bytecode(code: CodeType) -> None:
    line = code.co_firstlineno
    if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        raise Obstacle("*args and **kwargs are not compiled", code.co_filename, line)
    for before, instruction in pairwise(dis.get_instructions(code)):
        line = instruction.line_number or line
        if before.opname == "PUSH_EXC_INFO" and instruction.opname != "WITH_EXCEPT_START":
            raise Obstacle("`try` is not compiled", code.co_filename, line)
        if instruction.opname in _REFUSED_OPCODES:
            raise Obstacle(_REFUSED_OPCODES[instruction.opname], code.co_filename, line)
        if instruction.opname == "STORE_DEREF" and instruction.argval in code.co_freevars:
            raise Obstacle("it changes a variable of an outer function", code.co_filename, line)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _check_bytecode(constant)


class _Compiler(CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[PassManager]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_LeaveOutWith, IRProcessing)
        passes.add_pass_after(_Translate, InlineClosureLikes)
        passes.add_pass_after(MendOperators, NopythonTypeInference)
        passes.finalize()
        return [passes]

    def compile_extra(self, function: FunctionType) -> CompileResult:
        code, under_way = function.__code__, _translator.get()._under_way
        under_way.append(_identity(code))
        try:
            return super().compile_extra(function)
        except Obstacle:
            raise
        except Exception as error:  # not all of numba's refusals are errors of its own
            where = getattr(error, "loc", None)
            line = where.line if where and where.filename == code.co_filename else code.co_firstlineno
            raise Obstacle("numba cannot compile this, with these arguments", code.co_filename, line) from error
        finally:
            under_way.pop()


@register_pass(mutates_CFG=True, analysis_only=False)
class _LeaveOutWith(FunctionPass):  # type: ignore[misc]
    """The only manager in the vocabulary is `np.errstate`, and whatever it would act on goes to the plain call."""

    _name = "covsim_with"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: StateDict) -> bool:
        for block in state.func_ir.blocks.values():
            block.body = [line for line in block.body if not isinstance(line, ir.EnterWith | ir.PopBlock)]
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class _Translate(FunctionPass):  # type: ignore[misc]
    _name = "covsim_translation"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: StateDict) -> bool:
        function = state.func_ir
        guards.raise_plainly(function)
        _Statements(function, _translator.get()).translate()
        guards.check_unset_names(function)
        guards.limit_while_loops(function)
        function._definitions = ir_utils.build_definitions(function.blocks)
        return True


class _Statements:
    """Of one function. What a temporary variable holds is known from the one statement that sets it."""

    def __init__(self, function: ir.FunctionIR, translator: Translator) -> None:
        self.function = function
        self.translator = translator
        assignments = [line for block in function.blocks.values() for line in block.find_insts(ir.Assign)]
        times_set = Counter(line.target.name for line in assignments)
        temporary = [line for line in assignments if line.target.is_temp and times_set[line.target.name] == 1]
        self.setting = {line.target.name: line for line in temporary}
        self.values = {name: line.value for name, line in self.setting.items()}  # as they were at first
        expressions = [line.value for line in assignments if isinstance(line.value, ir.Expr)]
        self.callees = {one.func.name for one in expressions if one.op == "call"}
        self.namespaces = {one.value.name for one in expressions if one.op == "getattr"}

    def translate(self) -> None:
        for block in self.function.blocks.values():
            body = []
            for statement in block.body:
                try:
                    body += self._translated(statement) if isinstance(statement, ir.Assign) else [statement]
                except Obstacle as obstacle:
                    if obstacle.line:
                        raise
                    raise Obstacle(obstacle.reason, statement.loc.filename, statement.loc.line) from None
            block.body = body

    def _known(self, value: object) -> tuple[object] | None:
        """A constant, a global, or an attribute of a module or of a ufunc; in a tuple, since it may be None."""
        if isinstance(value, ir.Var):
            return self._known(self.values.get(value.name))
        if isinstance(value, ir.Global | ir.FreeVar | ir.Const):
            return (value.value,)
        if isinstance(value, ir.Expr) and value.op == "getattr":
            (owner,) = self._known(value.value) or (None,)
            if isinstance(owner, ModuleType | np.ufunc):
                return (getattr(owner, value.attr),)
        return None

    def _translated(self, line: ir.Assign) -> list[ir.Stmt]:
        value, target, where = line.value, line.target, line.loc
        if isinstance(value, ir.Var | ir.Arg):
            return [line]
        if isinstance(value, ir.Const):
            if isinstance(value.value, int):
                self.translator.compiled(value.value)
            return [line]
        if known := self._known(value):
            is_namespace = isinstance(known[0], ModuleType | np.ufunc) and target.name in self.namespaces
            if is_namespace or known[0] is dict or known[0] is np.errstate:
                return []
            if known[0] is bool and target.name in self.callees:  # as in every `if`, which numba may then prune
                return [line]
            return [ir.Assign(ir.Global("known", self.translator.compiled(known[0]), where), target, where)]
        if value.op == "getattr" and value.attr in vocabulary.METHODS and target.name in self.callees:
            return [ir.Assign(ir.Global(value.attr, vocabulary.METHODS[value.attr], where), target, where)]
        if value.op == "getattr" and value.attr not in vocabulary.ATTRIBUTES:
            raise Obstacle(f".{value.attr} is not compiled")
        if value.op == "binop" and value.fn is operator.matmul:
            return guards.called(like_numpy.dot, [value.lhs, value.rhs], target)
        if value.op == "build_map":
            return self._as_tuple([(self._known(key) or [None])[0] for key, _ in value.items], value.items, line)
        if value.op == "make_function":
            raise Obstacle("a function that is passed around is not compiled")
        return self._call(line) if value.op == "call" else [line]

    def _call(self, line: ir.Assign) -> list[ir.Stmt]:
        call = line.value
        (callee,) = self._known(call.func) or (None,)
        first = self.values.get(call.args[0].name) if call.args else None
        if callee is dict and not call.args:
            return self._as_tuple([name for name, _ in call.kws], call.kws, line)
        if callee is np.errstate:
            if any(name in ("all", "under") and self._known(value) != ("ignore",) for name, value in call.kws):
                raise Obstacle("errstate is not compiled where it watches for underflow")
            return [ir.Assign(ir.Const(None, line.loc), line.target, line.loc)]
        if callee is float and isinstance(first, ir.Const):
            return [ir.Assign(ir.Const(float(first.value), line.loc), line.target, line.loc)]
        if callee in vocabulary.TAKE_A_TUPLE and isinstance(first, ir.Expr) and first.op == "build_list":
            self.setting[call.args[0].name].value = ir.Expr.build_tuple(first.items, line.loc)
        method = self.values.get(call.func.name)
        is_method = callee is None and isinstance(method, ir.Expr) and method.op == "getattr"
        if is_method and method.attr in vocabulary.METHODS:  # type: ignore[union-attr]
            call.args = [method.value, *call.args]  # type: ignore[union-attr]
        is_argsort = callee is np.argsort or (is_method and method.attr == "argsort")  # type: ignore[union-attr]
        if is_argsort and "kind" not in dict(call.kws):
            raise Obstacle('argsort is compiled only with kind="stable", which fixes the order of ties')
        return [line]

    def _as_tuple(self, keys: list[object], items: list[tuple[object, ir.Var]], line: ir.Assign) -> list[ir.Stmt]:
        """A dict of terms, which is only ever returned."""
        if not keys or None in keys:
            raise Obstacle("a dict is compiled only if it is written out whole, as the result")
        self.translator.keys.add(tuple(map(str, keys)))
        return [ir.Assign(ir.Expr.build_tuple([value for _, value in items], line.loc), line.target, line.loc)]
