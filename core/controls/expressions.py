"""Work out the arithmetic in a driver's expression, without running it as code."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache

_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[..., float]] = {"abs": abs, "min": min, "max": max, "int": int}


def evaluate(expression: str, variables: Mapping[str, float]) -> float | None:
    """Return an expression's value, or None if it is more than arithmetic on these variables."""
    try:
        value = _value(_parsed(expression), variables)
    except (SyntaxError, KeyError, TypeError, ValueError, ArithmeticError):
        return None
    return value if math.isfinite(value) else None


@lru_cache(maxsize=256)
def _parsed(expression: str) -> ast.expr:
    return ast.parse(expression.strip(), mode="eval").body


def _value(node: ast.expr, variables: Mapping[str, float]) -> float:
    def applied(function: Callable[..., float], *arguments: ast.expr) -> float:
        return float(function(*(_value(each, variables) for each in arguments)))

    match node:
        case ast.Constant(value=int(number) | float(number)):
            return float(number)
        case ast.Name(id=name):
            return variables[name]
        case ast.UnaryOp(op=op, operand=operand):
            return applied(_OPERATORS[type(op)], operand)
        case ast.BinOp(left=left, op=op, right=right):
            return applied(_OPERATORS[type(op)], left, right)
        case ast.Compare(left=left, ops=[comparison], comparators=[right]):
            return applied(_OPERATORS[type(comparison)], left, right)
        case ast.IfExp(test=test, body=body, orelse=otherwise):
            return _value(body if _value(test, variables) else otherwise, variables)
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            return applied(_FUNCTIONS[name], *arguments)
    raise ValueError(ast.dump(node))
