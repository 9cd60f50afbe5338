"""Turns each operation of a function into a call of `hooks`, and what has none into a gap."""

import ast
import copy
import itertools
from typing import Any, TypeVar

HOOKS = "\0the hooks"  # the constant that stands for them until the code is compiled
OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod"},
    **{ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor", ast.MatMult: "matmul"},
    **{ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert", ast.Not: "not_"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
    **{ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in"},
}
TRACED_STATEMENTS = (
    *(ast.FunctionDef, ast.Return, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.For, ast.While),
    *(ast.If, ast.Match, ast.Raise, ast.Assert, ast.Expr, ast.Pass, ast.Break, ast.Continue),
)
REASONS: dict[type, str] = {
    ast.Try: "a try statement, which may swallow an exception",
    ast.With: "a with statement, which may swallow an exception",
}
Function = TypeVar("Function", bound=ast.FunctionDef | ast.Lambda)
sites = itertools.count()


def hook(name: str, at: ast.AST, *arguments: Any) -> ast.Call:
    """Arguments that are not syntax are constants."""
    given = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    function = ast.copy_location(ast.Attribute(ast.Constant(HOOKS), name, ast.Load()), at)
    # Python gives a method call the last line of its attribute, so that must be the first one.
    function.end_lineno, function.end_col_offset = function.lineno, function.col_offset
    return ast.copy_location(ast.Call(function, given, []), at)


def gap(at: ast.AST, reason: str) -> ast.stmt:
    return ast.copy_location(ast.Expr(hook("gap", at, reason)), at)


def thunk(body: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Lambda(ast.arguments([], [], None, [], [], None, []), body), body)


def can_wait(node: ast.AST) -> bool:
    """Whether an expression means the same inside a lambda."""
    return not any(isinstance(n, ast.NamedExpr | ast.Yield | ast.YieldFrom) for n in ast.walk(node))


class Rewriter(ast.NodeTransformer):
    def definition(self, node: Function) -> Function:
        """Without what was evaluated when the function was defined."""
        node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
        if isinstance(node, ast.FunctionDef):
            node.name, node.decorator_list = "twin of " + node.name, []
        self.function(node)
        return node

    def function(self, node: ast.FunctionDef | ast.Lambda) -> None:
        shared = [n for n in ast.walk(node) if isinstance(n, ast.Global | ast.Nonlocal)]
        self.generic_visit(node)
        if isinstance(node, ast.FunctionDef):
            node.returns = None
            node.body[:0] = [gap(each, "a global or nonlocal variable") for each in shared]

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.stmt) and not isinstance(node, TRACED_STATEMENTS):
            reason = REASONS.get(type(node), f"a statement of the kind {type(node).__name__}")
            return [gap(node, reason), node]
        return node if isinstance(node, ast.pattern) else super().visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> list[ast.stmt]:
        if node.decorator_list:
            return [gap(node, "a decorator inside a function"), node]
        self.function(node)
        return [node, ast.Expr(hook("own", node, ast.Name(node.name, ast.Load())))]

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        self.function(node)
        return hook("own", node, node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        return hook("arithmetic", node, OPERATORS[type(node.op)], node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        return hook("unary", node, OPERATORS[type(node.op)], self.visit(node.operand))

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        steps: list[ast.stmt] = []
        for part in ("value", "slice"):  # of the target, which are evaluated only once
            if hasattr(node.target, part):
                store, load = (ast.Name(f".{part}", each()) for each in (ast.Store, ast.Load))
                steps.append(ast.Assign([store], self.visit(getattr(node.target, part))))
                setattr(node.target, part, load)
        loaded = copy.copy(node.target)
        loaded.ctx = ast.Load()
        old = self.visit(loaded)
        new = hook("updated", node, OPERATORS[type(node.op)], old, self.visit(node.value))
        steps.append(ast.Assign([self.visit(node.target)], new))
        return [ast.copy_location(each, node) for each in steps]

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        names = [OPERATORS[type(each)] for each in node.ops]
        if len(names) == 1:
            return hook("comparison", node, names[0], node.left, *node.comparators)
        if not can_wait(node):
            untraced = hook("gap", node, "a chain of comparisons with := or yield in it")
            return ast.BoolOp(ast.And(), [untraced, node])
        links = itertools.chain(*zip(names, map(thunk, node.comparators), strict=True))
        return hook("chain", node, next(sites), node.left, *links)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        if not can_wait(node):
            return node
        *others, result = node.values
        name = "both" if isinstance(node.op, ast.And) else "either"
        for value in reversed(others):
            result = hook(name, value, next(sites), value, thunk(result))
        return result

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        if not can_wait(node):
            return node
        arms = (thunk(node.body), thunk(node.orelse))
        return hook("conditional", node, next(sites), node.test, *arms)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        consumes = any(isinstance(each, ast.GeneratorExp) for each in node.args)
        self.generic_visit(node)
        called = hook("call", node, node.func, *node.args)
        called.keywords = node.keywords
        if consumes and can_wait(node):  # as in all(…) and next(…), which fork at every item
            return hook("joined", node, next(sites), thunk(called))
        return called

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        value = self.visit(node.value)
        node.value = value if node.arg else hook("picked", node, value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        value = self.visit(node.value)
        if isinstance(node.ctx, ast.Load):
            return hook("attribute", node, value, node.attr)
        node.value = hook("changed", node, value)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return hook("item", node, node.value, node.slice)
        node.value = hook("changed", node, node.value)
        node.slice = hook("plain_key", node, node.slice)
        return node

    def owned(self, node: ast.expr) -> ast.AST:
        self.generic_visit(node)
        is_target = isinstance(getattr(node, "ctx", None), ast.Store)
        return node if is_target else hook("own", node, node)

    visit_List = visit_Set = visit_ListComp = visit_SetComp = visit_DictComp = owned

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        self.generic_visit(node)
        entries = list(zip(node.keys, node.values, strict=True))
        node.keys = [key and hook("plain_key", key, key) for key, _ in entries]
        node.values = [value if key else hook("picked", value, value) for key, value in entries]
        return hook("own", node, node)

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.AST:
        return hook("Stream", node, self.generic_visit(node))

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        return hook("text", node, *map(self.visit, node.values))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        self.generic_visit(node)
        return hook("formatted", node, node.value, node.conversion, node.format_spec or "")

    def through(self, node: ast.AST, part: str, name: str) -> ast.AST:
        """Passes one part of the node through a hook."""
        self.generic_visit(node)
        if (value := getattr(node, part)) is not None:
            setattr(node, part, hook(name, value, value))
        return node

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        return self.through(node, "iter", "each")

    visit_comprehension = visit_For

    def visit_Starred(self, node: ast.Starred) -> ast.AST:
        is_target = isinstance(node.ctx, ast.Store)
        return self.generic_visit(node) if is_target else self.through(node, "value", "each")

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.AST:
        return self.through(node, "value", "each")

    def visit_While(self, node: ast.While) -> ast.AST:
        return self.through(node, "test", "next_round")

    def visit_If(self, node: ast.If | ast.Assert) -> ast.AST:
        return self.through(node, "test", "truth")

    visit_Assert = visit_If

    def visit_Match(self, node: ast.Match) -> ast.AST:
        return self.through(node, "subject", "subject")

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return self.through(node, "exc", "picked")
