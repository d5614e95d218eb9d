"""Vectorized extraction of the fields of dates and durations.

A column has few distinct masks, so each mask is matched once, and NumPy then reads the digits of
all cells at the matched offsets.
"""

import re

import numpy as np
import pandas as pd

from ..arrays import Array
from .cells import MISSING_TOKENS, validate_cells
from .patterns import MASK_TABLE, PATTERNS, TOKEN_VALUES, match_mask

CELL_TERMINATOR = "\r"  # occurs in no cell, because `source` normalizes line endings
Fields = dict[str, pd.Series]


def extract_fields(cells: pd.Series, cell_type: str) -> Fields:
    """Return each named group of the patterns of `cell_type` as floats, with NaN where absent.

    Missing cells are dropped. A token without an entry in `TOKEN_VALUES` is infinite.

    Raises:
        ValueError: If a cell matches no pattern.
    """
    cells = cells.dropna()
    text = CELL_TERMINATOR.join([*cells.tolist(), ""])
    characters = np.frombuffer(text.encode("ascii", "replace"), np.uint8)  # one byte a character
    cell_starts = np.append(0, np.flatnonzero(characters == ord(CELL_TERMINATOR)) + 1)[:-1]
    cell_masks = text.translate(MASK_TABLE).split(CELL_TERMINATOR)[:-1]
    codes, masks = pd.factorize(np.array(cell_masks, object))

    matches = {}
    for code, mask in enumerate(masks):
        if match := match_mask(mask, cell_type):
            matches[code] = match
        elif mask.strip().lower() not in MISSING_TOKENS:
            validate_cells(pd.Series(codes != code, cells.index), cells, f"a {cell_type}")
    is_present = np.isin(codes, list(matches))
    index, cell_starts, codes = cells.index[is_present], cell_starts[is_present], codes[is_present]

    names = {name for pattern in PATTERNS[cell_type] for name in pattern.groupindex}
    fields = dict.fromkeys(names, pd.Series(np.nan, index))
    for name in names:
        used = {code: match for code, match in matches.items() if match.groupdict().get(name)}
        if used and not name.startswith("_"):
            values = _read_group(name, used, codes, cell_starts, characters)
            fields[name] = pd.Series(values, index, copy=False)
    return fields


def _read_group(
    name: str, matches: dict[int, re.Match[str]], codes: Array, starts: Array, characters: Array
) -> Array:
    """Return the group `name` for each cell, given its mask's code and its offset in the text."""
    mask_count = codes.max() + 1
    constants = np.full(mask_count, np.nan)
    offsets, digit_counts = np.zeros((2, mask_count), int)
    for code, match in matches.items():
        if match[name].isdigit():
            constants[code] = 0
            offsets[code], digit_counts[code] = match.start(name), len(match[name])
        else:
            constants[code] = TOKEN_VALUES.get(match[name].lower(), np.inf)
    values, starts = constants[codes], starts + offsets[codes]
    for i in range(digit_counts.max()):
        exponents = -1 - i if name == "fraction" else digit_counts - 1 - i
        weights = np.where(i < digit_counts, 10.0**exponents, 0)
        values += weights[codes] * (characters.take(starts + i, mode="clip") - ord("0"))
    return values
