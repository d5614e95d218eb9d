"""Reading a pickle as plain data, in time and memory proportional to its size.

`pickle.Unpickler` would call what the file names, and allocate what the file claims to need. This
module interprets the opcodes itself, and never imports or calls anything.
"""

import math
import pickletools
from dataclasses import dataclass
from typing import Any

import numpy as np

# Shared references let a small pickle describe a huge structure, so its expansion is limited.
MAX_VALUES_PER_BYTE = 16


@dataclass(eq=False)
class _Call:
    """A call that unpickling would make, and the state that it would then set."""

    function: Any  # a name, or another call
    arguments: tuple[Any, ...]
    state: Any = None


def read_pickle(content: bytes) -> Any:
    """Return the pickled value as lists, dicts and scalars.

    An array becomes nested lists. An instance becomes a dict of its attributes, with the name of
    its class under "type". A result that was pickled as its JSON becomes those bytes.
    """
    try:
        return _Expander(MAX_VALUES_PER_BYTE * len(content)).expand_value(_run_opcodes(content))
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"it is a damaged pickle ({error!r})") from None


def _run_opcodes(content: bytes) -> Any:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}
    for opcode, argument, _ in pickletools.genops(content):
        name, inputs = opcode.name, opcode.stack_before
        if pickletools.markobject in inputs:
            start = marks.pop() - inputs.index(pickletools.markobject)
        else:
            start = len(stack) - len(inputs)
        operands, stack[start:] = stack[start:], []
        if name == "STOP":
            return operands[0]
        if name == "MARK":
            marks.append(len(stack))
        elif name.endswith("PUT"):
            memo[int(argument or 0)] = stack[-1]
        elif name == "MEMOIZE":
            memo[len(memo)] = operands[0]
            stack += operands
        elif name.endswith("GET"):
            stack.append(memo[int(argument or 0)])
        elif opcode.stack_after:
            stack.append(_apply_opcode(name, argument, operands))
    raise ValueError("it is a truncated pickle")


def _apply_opcode(name: str, argument: Any, operands: list[Any]) -> Any:
    """Return the value that an opcode pushes."""
    match name.removeprefix("EMPTY_"), operands:
        case "NONE" | "NEWTRUE" | "NEWFALSE", _:
            return {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}[name]
        case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3", _:
            return tuple(operands)
        case "LIST", _:
            return operands
        case "APPEND" | "APPENDS", [target, *items]:
            target.extend(items)
            return target
        case "DICT", _:
            return _apply_opcode("SETITEMS", None, [{}, *operands])
        case "SETITEM" | "SETITEMS", [target, *items] if all(type(k) is str for k in items[::2]):
            target.update(zip(items[::2], items[1::2]))
            return target
        case "GLOBAL", _:
            return argument.split()[-1]
        case "STACK_GLOBAL", [_, qualified_name]:
            return qualified_name
        case "REDUCE" | "NEWOBJ", [function, arguments]:
            return _Call(function, arguments)
        case "BUILD", [target, state]:
            target.state = state
            return target
        case _, [] if argument is not None:  # a literal number, string or bytes
            return argument
    raise ValueError(f"it is a pickle of no saved Network, Fit or Law: it has the opcode {name}")


class _Expander:
    """Converts the graph of a pickle to plain data of at most `max_value_count` values."""

    def __init__(self, max_value_count: int) -> None:
        self._remaining_count = max_value_count

    def expand_value(self, value: Any) -> Any:
        self._count_values(len(value) if isinstance(value, str | bytes | bytearray) else 1)
        match value:
            case list() | tuple():
                return list(map(self.expand_value, value))
            case dict():
                return {key: self.expand_value(item) for key, item in value.items()}
            case _Call("_reconstructor", (name, _, arguments), state):  # protocols 0 and 1
                return self.expand_value(_Call(name, arguments or (), state))
            case _Call("encode", (text, _)):  # bytes in protocols 0 to 2
                return self.expand_value(text).encode("latin-1")
            case _Call("bytes", ()):
                return b""
            case _Call(_Call("getattr", (_, "_from_json")), (content,)):
                return self.expand_value(content)
            case _Call("scalar", (dtype, data)):
                return self._expand_array(data, dtype, (), "C")
            case _Call("_frombuffer", (data, dtype, shape, order, *_)):
                return self._expand_array(data, dtype, shape, order)
            case _Call("_reconstruct", _, (_, shape, dtype, is_fortran, data)):
                return self._expand_array(data, dtype, shape, "F" if is_fortran else "C")
            case _Call(str() as name, arguments, state):
                attributes = {"arguments": arguments} if state is None else state
                return {"type": name} | self.expand_value(attributes)
            case _Call():
                raise ValueError("it is a pickle of no saved Network, Fit or Law")
        return value

    def _expand_array(self, data: Any, dtype: _Call, shape: Any, order: Any) -> Any:
        self._count_values(math.prod(max(int(length), 1) for length in shape))
        code = dtype.state[1] + dtype.arguments[0]
        if is_date := code.endswith("M8"):  # its unit is stored apart
            code += f"[{self.expand_value(dtype.state[-1][1][0]).decode()}]"
        array = np.frombuffer(self.expand_value(data), code).reshape(shape, order=order)
        return (array.astype(str) if is_date else array).tolist()

    def _count_values(self, count: int) -> None:
        self._remaining_count -= count
        if self._remaining_count < 0:
            raise ValueError("it is a pickle that expands to far more than its size")
