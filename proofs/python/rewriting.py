"""A twin of a function, compiled from its own source, in which every operation calls a hook.

Python still runs the statements, so control flow, scopes and generators mean what they always do.
The hooks see what no special method would: `is`, `isinstance`, and calls into C.
"""

import ast
import copy
import linecache
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import CodeType, FunctionType

from kernspec.proofs.python.paths import Untraceable
from kernspec.proofs.python.syntax import HOOKS, Rewriter

Definition = ast.FunctionDef | ast.Lambda
rewritten_code: dict[int, CodeType] = {}  # by id


def traceable(function: FunctionType) -> FunctionType:
    code = function.__code__
    if id(code) in rewritten_code:  # a function that traced code has defined
        return function
    twin_code = rewritten(code, code.co_filename)
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    closure = tuple(cells[name] for name in twin_code.co_freevars)
    twin = FunctionType(twin_code, function.__globals__, None, function.__defaults__, closure)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def code_within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_within(constant)


@cache
def parsed(source: str) -> tuple[list[Definition], set[CodeType]]:
    tree = ast.parse(source)
    definitions = [node for node in ast.walk(tree) if isinstance(node, Definition)]
    return definitions, set(code_within(compile(tree, "", "exec", dont_inherit=True)))


def definition_of(code: CodeType) -> Definition:
    linecache.checkcache(code.co_filename)
    try:
        definitions, compiled = parsed("".join(linecache.getlines(code.co_filename)))
    except SyntaxError:
        definitions, compiled = [], set()
    found = [each for each in definitions if defines(each, code)]
    if code not in compiled or len(found) != 1:
        raise Untraceable(f"a call to {code.co_qualname}, whose source is missing or has changed")
    return found[0]


def defines(node: Definition, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    places = ((line or 0, column or 0) for line, _, column, past in code.co_positions() if past)
    named = ("<lambda>", node.lineno) == (code.co_name, code.co_firstlineno)
    return named and all(start <= place <= end for place in places)


@cache
def rewritten(code: CodeType, file: str) -> CodeType:
    """`file` is part of the key, as code objects from different files can be equal."""
    node = Rewriter().definition(copy.deepcopy(definition_of(code)))
    # Inside a function whose parameters are its free variables, they stay free.
    outer = ast.parse(f"def outer({', '.join(code.co_freevars)}): pass")
    assert isinstance(outer.body[0], ast.FunctionDef)
    outer.body[0].name = code.co_qualname.partition(".<locals>")[0]
    outer.body[0].body = [node if isinstance(node, ast.stmt) else ast.Expr(node)]
    module = compile(ast.fix_missing_locations(outer), file, "exec", dont_inherit=True)
    _, _, twin, *_ = code_within(module)
    return with_hooks(twin)


def with_hooks(code: CodeType) -> CodeType:
    """The twin shares the function's globals, so the hooks reach it as a constant."""
    hooks = import_module("kernspec.proofs.python.hooks")  # which imports this module
    constants = (
        with_hooks(each) if isinstance(each, CodeType) else hooks if each == HOOKS else each
        for each in code.co_consts
    )
    code = code.replace(co_consts=tuple(constants))
    rewritten_code[id(code)] = code
    return code
