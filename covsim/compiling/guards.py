"""Changes to a function's flow, so that it raises wherever Python would, and where Python could be interrupted."""

from collections.abc import Sequence

from numba.core import analysis, ir

from covsim.kernels import generic, like_python


def called(function: object, arguments: Sequence[ir.Var], result: ir.Var) -> list[ir.Stmt]:
    """The statements for `result = function(*arguments)`."""
    where = result.loc
    name = result.scope.redefine("$function", where)
    call = ir.Expr.call(name, list(arguments), (), where)
    return [ir.Assign(ir.Global("function", function, where), name, where), ir.Assign(call, result, where)]


def raise_plainly(function: ir.FunctionIR) -> None:
    """The plain call will raise the real exception, so the steps that lead to one need not be compiled."""
    for block in function.blocks.values():
        if isinstance(block.terminator, ir.Raise):
            arguments = [line for line in block.body if isinstance(getattr(line, "value", None), ir.Arg)]
            block.body = [*arguments, ir.StaticRaise(ArithmeticError, None, block.terminator.loc)]


def _perhaps_unset(function: ir.FunctionIR) -> set[str]:
    """The names that some path from the function's start reads before it sets them."""
    uses = analysis.compute_use_defs(function.blocks)
    needed = {label: set(names) for label, names in uses.usemap.items()}
    before = None
    while before != needed:
        before = {label: set(names) for label, names in needed.items()}
        for label, block in function.blocks.items():
            for target in block.terminator.get_targets():
                needed[label] |= needed[target] - uses.defmap[label]
    return needed[min(needed)]


def check_unset_names(function: ir.FunctionIR) -> None:
    """numba reads a variable that was never set as 0."""
    blocks = function.blocks
    entry = blocks[min(blocks)]
    for name in sorted(_perhaps_unset(function)):
        is_set = entry.scope.redefine("$is_set", entry.loc)
        for block in blocks.values():
            body = []
            for statement in block.body:
                is_assignment = isinstance(statement, ir.Assign)
                mentions = [variable.name for variable in statement.list_vars()].count(name)
                sets = is_assignment and statement.target.name == name
                if mentions > sets:
                    body += called(generic.require, [is_set], entry.scope.redefine("$nothing", statement.loc))
                body.append(statement)
                if sets:
                    body.append(ir.Assign(ir.Const(True, statement.loc), is_set, statement.loc))
            block.body = body
        entry.prepend(ir.Assign(ir.Const(False, entry.loc), is_set, entry.loc))


def limit_while_loops(function: ir.FunctionIR) -> None:
    """One that does not end is left to the plain call, which Ctrl-C can stop."""
    graph = analysis.compute_cfg_from_blocks(function.blocks)
    entry = function.blocks[graph.entry_point()]
    turns = entry.scope.redefine("$turns", entry.loc)
    entry.prepend(ir.Assign(ir.Const(0, entry.loc), turns, entry.loc))
    for loop in graph.loops().values():
        header = function.blocks[loop.header]
        if not any(header.find_exprs("iternext")):
            header.body = called(like_python.next_turn, [turns], turns) + header.body
