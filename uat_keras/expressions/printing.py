"""Conversion of an expression to SymPy, and from there to Python syntax and to LaTeX.

SymPy takes a while to import, so this module is imported only when a formula is printed.
"""

import itertools
import math
import re
from collections.abc import Mapping
from keyword import iskeyword
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from ..text import escape_control_characters
from .functions import FUNCTIONS, NAMED_FUNCTIONS
from .nodes import ONE, Call, Constant, Expression, Parameter, Variable

MAX_TRAILING_ZEROS = 4  # a whole number that ends in more zeros is written with an exponent
SHORT_DIGITS, FULL_DIGITS = 15, 17  # that a float64 always preserves, and that identify any float64
MAX_SUM_LENGTH = 100  # Python's compiler overflows on one sum of a few thousand terms
PLAIN_FACTORS = sympy.Symbol, sympy.Function, sympy.Max  # which never need parentheses
RESERVED_NAMES = {"pi", *NAMED_FUNCTIONS}
NUMPY_NAMES = {f.sympy_name: name for name, f in FUNCTIONS.items() if f.sympy_name}
LATEX_TEXT = re.compile(r"((?:[^\W_]|[ .,:;=()\[\]/+*°-])+)|(.)", re.DOTALL)


def to_sympy(
    expression: Expression, names: Mapping[str, str] = {}, *, simplify: bool = False
) -> sympy.Expr:
    """Return `expression` in SymPy, with each variable under its entry in `names`, if any.

    Without `simplify` the tree stays as written. SymPy's automatic simplification sorts the terms
    and expands 2·(x − 1.7e9), which loses precision.
    """
    match expression:
        case Variable(name):
            return sympy.Symbol(names.get(name, name))
        case Constant(math.pi):
            return sympy.pi
        case Constant(math.tau):
            return 2 * sympy.pi
        case Constant(value) | Parameter(_, value):
            return _convert_number(float(value))
        case Call("negative", (argument,)):
            return to_sympy(-1 * argument, names, simplify=simplify)
        case Call("divide", (numerator, Call("multiply", divisors)) | (numerator, *divisors)):
            factors = [numerator] * (numerator != ONE) + [divisor**-1 for divisor in divisors]
            return to_sympy(Call("multiply", tuple(factors)), names, simplify=simplify)
    assert isinstance(expression, Call)
    arguments = [to_sympy(argument, names, simplify=simplify) for argument in expression.arguments]
    match expression.function:
        case "add":
            return _combine_operands(sympy.Add, arguments, simplify)
        case "multiply":
            return _combine_operands(sympy.Mul, arguments, simplify)
        case "power":
            return sympy.Pow(*arguments, evaluate=simplify)
        case "relu":  # the constructor of Max runs slow comparisons even without evaluation
            return sympy.Expr.__new__(sympy.Max, sympy.S.Zero, *arguments)
        case "maximum" | "minimum" as function:
            return sympy.Expr.__new__(sympy.Max if function == "maximum" else sympy.Min, *arguments)
        case "where":
            condition, if_true, if_false = arguments
            return sympy.Piecewise((if_true, _to_relation(condition)), (if_false, True))
    name = FUNCTIONS[expression.function].sympy_name or expression.function
    return getattr(sympy, name)(*arguments, evaluate=simplify)


def to_simplified_sympy(expression: Expression, names: Mapping[str, str]) -> sympy.Expr:
    """Return `expression` simplified, but with each centered variable such as x − 1.7e9 intact."""
    centered: dict[sympy.Symbol, sympy.Expr] = {}

    def hide_centered(node: Expression) -> Expression:
        match node:
            case Call("add", (Variable(name), Constant(origin))):
                key = f"\0{name}{origin}"
                centered[sympy.Symbol(key)] = to_sympy(node, names, simplify=True)
                return Variable(key)
            case Call(function, arguments):
                return Call(function, tuple(map(hide_centered, arguments)))
        return node

    formula = to_sympy(hide_centered(expression), names, simplify=True)
    with sympy.evaluate(False):
        return formula.xreplace(centered)


def _to_relation(condition: sympy.Expr) -> Any:
    """Return the relation that holds where `condition` is not zero."""
    if not isinstance(condition, sympy.Heaviside):
        return sympy.Ne(condition, 0, evaluate=False)
    argument, value_at_zero = condition.args
    return (sympy.Ge if value_at_zero else sympy.Gt)(argument, 0, evaluate=False)


def _combine_operands(operation: Any, operands: list[sympy.Expr], simplify: bool) -> sympy.Expr:
    flat = [part for operand in operands for part in operation.make_args(operand)]
    if operation is sympy.Mul and sum(part.is_Number for part in flat) > 1:
        coefficient = sympy.Mul(*(part for part in flat if part.is_Number))
        flat = [coefficient, *(part for part in flat if not part.is_Number)]
    return operation(*flat, evaluate=simplify)


def _convert_number(value: float) -> sympy.Expr:
    text = format_number(value)
    if text.lstrip("-").isdigit():
        return sympy.Integer(text)
    if not math.isfinite(value):
        return sympy.Float(value)
    return sympy.Float(text, SHORT_DIGITS if len(text) < FULL_DIGITS else FULL_DIGITS)


def format_number(value: float) -> str:
    """Return the shortest text that reads back as `value`."""
    text = repr(float(value) + 0.0).removesuffix(".0")
    if "e" not in text and text.endswith("0" * (MAX_TRAILING_ZEROS + 1)):
        text = f"{value:.{len(text.strip('-0')) - 1}e}"
    mantissa, _, exponent = text.partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else text


def format_python(formula: sympy.Expr, *, sort: bool = False) -> str:
    """Return `formula` in Python syntax, with NumPy's function names and `relu`."""
    return _PythonPrinter({"order": None if sort else "none"}).doprint(formula)


def format_latex(formula: sympy.Expr, *, sort: bool = False) -> str:
    """Return `formula` as LaTeX, without dollar signs."""
    return _LatexPrinter({"order": None if sort else "none"}).doprint(formula)


def format_latex_name(name: str) -> str:
    """Return `name` as LaTeX text. It cannot act as markup, and different names stay different."""
    if len(name) == 1 and name.isascii() and name.isalpha():
        return name

    def escape_match(match: re.Match[str]) -> str:
        text, character = match.groups()
        if text:
            return rf"\text{{{text}}}"
        if character in "_%#&{}":
            return "\\" + character
        return rf"\langle\text{{U+{ord(character):04X}}}\rangle "

    return "{" + LATEX_TEXT.sub(escape_match, name) + "}"


class _PythonPrinter(StrPrinter):
    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        name = symbol.name
        if name.isidentifier() and not iskeyword(name) and name not in RESERVED_NAMES:
            return name
        return f"`{escape_control_characters(name)}`"

    def _print_Float(self, number: sympy.Float) -> str:
        return format_number(float(number))

    def _print_Function(self, call: sympy.Function) -> str:
        name = type(call).__name__
        return f"{NUMPY_NAMES.get(name, name)}({self.stringify(call.args, ', ')})"

    def _print_Mul(self, product: sympy.Mul) -> str:
        coefficient, *factors = product.args
        if coefficient.is_Float and len(factors) == 1 and isinstance(factors[0], PLAIN_FACTORS):
            return f"{self._print(coefficient)}*{self._print(factors[0])}"
        if not (coefficient.is_Number and coefficient < 0):
            return super()._print_Mul(product)
        # SymPy would evaluate the product to remove the sign: exp(1.7e9 − x) becomes inf·exp(−x).
        factors = factors if coefficient is sympy.S.NegativeOne else [-coefficient, *factors]
        magnitude = sympy.Mul(*factors, evaluate=False)
        return "-" + self.parenthesize(magnitude, PRECEDENCE["Mul"], strict=True)

    def _print_Max(self, call: sympy.Max) -> str:
        if call.args[0] is not sympy.S.Zero:
            return self._print_Function(call)
        return f"relu({self._print(call.args[1])})"

    _print_Min = _print_Heaviside = _print_Function

    def _print_Piecewise(self, call: sympy.Piecewise) -> str:
        *branches, (text, _) = ((self._print(value), relation) for value, relation in call.args)
        for value, relation in reversed(branches):
            text = f"where({self._print(relation)}, {value}, {text})"
        return text

    def _print_Unequality(self, relation: sympy.Ne) -> str:
        return self._print(relation.lhs)

    def _print_Add(self, total: sympy.Add, order: str | None = None) -> str:
        if len(total.args) <= MAX_SUM_LENGTH:
            # SymPy's method negates each product to find its precedence, which is slow.
            order = order or self.order
            terms = total.args if order == "none" else total.as_ordered_terms(order)
            first, *others = (f"({self._print(t)})" if t.is_Add else self._print(t) for t in terms)
            return first + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in others)
        group_size = max(MAX_SUM_LENGTH, math.ceil(len(total.args) / MAX_SUM_LENGTH))
        groups = itertools.batched(total.args, group_size, strict=False)
        return " + ".join(f"({self._print(sympy.Add(*g, evaluate=False))})" for g in groups)


class _LatexPrinter(LatexPrinter):
    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        return format_latex_name(symbol.name)

    def _print_Float(self, number: sympy.Float) -> str:
        mantissa, _, exponent = format_number(float(number)).partition("e")
        return rf"{mantissa} \cdot 10^{{{exponent}}}" if exponent else mantissa

    def _print_Max(self, call: sympy.Max, exp: str | None = None) -> str:
        if call.args[0] is not sympy.S.Zero:
            return super()._print_Max(call, exp)
        text = rf"\operatorname{{relu}}\left({self._print(call.args[1])}\right)"
        return text if exp is None else f"{text}^{{{exp}}}"

    def _print_Piecewise(self, call: sympy.Piecewise, exp: str | None = None) -> str:
        text = super()._print_Piecewise(call)  # SymPy's own cannot be raised to a power
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"
