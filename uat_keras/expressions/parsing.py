"""Conversion between expression trees and Python syntax. The text is parsed, never executed."""

import ast
import difflib
import functools
import itertools
import math
import re

from .aliases import FUNCTION_NAMES, apply_function, get_argument_count
from .nodes import Call, Constant, Expression, Parameter, Variable, create_product

MAX_FORMULA_LENGTH = 100_000  # characters; the longest discovered laws have a few thousand
MAX_DEPTH = 200  # of the tree, which keeps every recursive operation within Python's stack
PI = Constant(math.pi)
MODULE_NAMES = {"np", "numpy", "math", "special", "scipy.special", "sp.special"}
MODULE_CONSTANTS = {"pi": PI, "e": Constant(math.e)}

OPERATOR_FUNCTIONS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.Mod: "remainder",
    ast.FloorDiv: "floor_divide",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.BitAnd: "logical_and",
    ast.BitOr: "logical_or",
    ast.Invert: "logical_not",
}
OPERATOR_SYNTAX = {"add": ast.Add, "multiply": ast.Mult, "divide": ast.Div, "power": ast.Pow}
MISSING_PRODUCT_HINT = "write a product with *"
# Patterns that explain a syntax error. The first group is the part to mark.
SYNTAX_HINTS = {
    r"\b(lambda|in|is|as|del|def|from)\b": "this name is reserved in Python, so choose another",
    r"(?<![\w.])([\d.]+(?![eE][-+]?\d) ?[^\W\d]\w*)": MISSING_PRODUCT_HINT,
    r"(\w+ \w+|\) ?\w+)": MISSING_PRODUCT_HINT,
}


@functools.lru_cache(maxsize=256)
def parse_expression(text: str) -> Expression:
    """Return the tree of a formula such as "a*exp(-x/tau)". Every name but `pi` is a `Variable`.

    Raises:
        ValueError: If `text` holds anything but numbers, names, arithmetic, comparisons and
            `FUNCTION_NAMES`. The message marks the invalid part.
    """
    if len(text) > MAX_FORMULA_LENGTH:
        raise ValueError(
            f"Expected a formula of at most {MAX_FORMULA_LENGTH:,} characters. "
            f"Received: {len(text):,}"
        )
    text = " ".join(text.split())
    try:
        syntax_tree = ast.parse(text, mode="eval")
    except SyntaxError as error:
        raise _explain_syntax_error(text, error) from None
    except (RecursionError, MemoryError) as error:
        raise ValueError(f"Expected a formula in Python syntax. Received: {text!r}") from error
    return _convert_syntax(syntax_tree.body, text, depth=0)


def create_formula_error(rule: str, text: str, start: int, stop: int) -> ValueError:
    """Return the error for a formula that breaks `rule`, with `text[start:stop]` marked."""
    marked = f"{text[:start]}>>>{text[start:stop]}<<<{text[stop:]}"
    return ValueError(f"Expected a formula {rule}. Received: {marked!r}")


def _explain_syntax_error(text: str, error: SyntaxError) -> ValueError:
    # Conditional expressions are valid, so their keywords are not a missing product.
    operators_only = re.sub(r"\b(if|else)\b", lambda match: "?" * len(match[0]), text)
    for pattern, hint in SYNTAX_HINTS.items():
        if match := re.search(pattern, operators_only):
            return create_formula_error(f"in Python syntax: {hint}", text, *match.span(1))
    start = (error.offset or len(text)) - 1
    return create_formula_error(f"in Python syntax: {error.msg}", text, start, start + 1)


def _create_node_error(rule: str, text: str, node: ast.expr) -> ValueError:
    offsets = node.col_offset, node.end_col_offset  # in bytes
    return create_formula_error(rule, text, *(len(text.encode()[:k].decode()) for k in offsets))


def _convert_syntax(node: ast.expr, text: str, depth: int) -> Expression:
    if depth > MAX_DEPTH:
        raise ValueError(f"Expected a formula with at most {MAX_DEPTH} nested operations.")
    convert = functools.partial(_convert_syntax, text=text, depth=depth + 1)
    match node:
        case ast.Constant(int() | float() as value) if abs(value) < 1e308:
            return Constant(float(value))
        case ast.Name(name):
            return PI if name == "pi" else Variable(name)
        case ast.Attribute() if (attribute := _get_name(node)) in MODULE_CONSTANTS:
            return MODULE_CONSTANTS[attribute]
        case ast.UnaryOp(unary, operand) if type(unary) in OPERATOR_FUNCTIONS:
            return apply_function(OPERATOR_FUNCTIONS[type(unary)], convert(operand))
        case ast.BinOp(left, binary, right) if type(binary) in OPERATOR_FUNCTIONS:
            return apply_function(OPERATOR_FUNCTIONS[type(binary)], convert(left), convert(right))
        case ast.Compare(left, signs, others) if {*map(type, signs)} <= OPERATOR_FUNCTIONS.keys():
            pairs = itertools.pairwise(map(convert, (left, *others)))
            names = (OPERATOR_FUNCTIONS[type(sign)] for sign in signs)
            return create_product(*(apply_function(n, *pair) for n, pair in zip(names, pairs)))
        case ast.IfExp(condition, if_true, if_false):
            return apply_function("where", *map(convert, (condition, if_true, if_false)))
        case ast.Call(_, arguments, []):
            return apply_function(_validate_call(node, text), *map(convert, arguments))
    raise _create_node_error("of numbers, names, + - * / **, < > and functions", text, node)


def _get_name(node: ast.expr) -> str:
    """Return "exp" for `exp` and for `np.exp`, and "" for anything but such a name."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(module, name) if ast.unparse(module) in MODULE_NAMES:
            return name
    return ""


def _validate_call(call: ast.Call, text: str) -> str:
    """Return the name of the function that `call` applies."""
    name = _get_name(call.func)
    if name not in FUNCTION_NAMES:
        if len(name) < 3 and not isinstance(call.func, ast.Attribute):  # such as a(x - b)
            hint = MISSING_PRODUCT_HINT
        elif similar := difflib.get_close_matches(name.lower(), FUNCTION_NAMES, n=1):
            hint = f"did you mean {similar[0]!r}? Any other needs a Python function as the model"
        else:
            hint = f"{MISSING_PRODUCT_HINT}, or pass a Python function as the model"
        raise _create_node_error(f"with known functions: {hint}", text, call.func)
    if len(call.args) != (count := get_argument_count(name)):
        raise _create_node_error(f"in which `{name}` has {count} argument(s)", text, call)
    return name


def unparse_expression(expression: Expression) -> str:
    """Return the text that `parse_expression` reads back, with each parameter as its name."""
    return ast.unparse(_to_syntax(expression))


def _to_syntax(expression: Expression) -> ast.expr:
    match expression:
        case Variable(name) | Parameter(name):
            return ast.Name(name)
        case Constant(math.pi):
            return ast.Name("pi")
        case Constant(value):
            magnitude = ast.Constant(abs(value))
            return ast.UnaryOp(ast.USub(), magnitude) if value < 0 else magnitude
        case Call("negative", (argument,)):
            return ast.UnaryOp(ast.USub(), _to_syntax(argument))
        case Call(function, arguments) if function in OPERATOR_SYNTAX:
            sign = OPERATOR_SYNTAX[function]()
            return functools.reduce(lambda a, b: ast.BinOp(a, sign, b), map(_to_syntax, arguments))
    assert isinstance(expression, Call)
    return ast.Call(ast.Name(expression.function), list(map(_to_syntax, expression.arguments)))
