"""Reading a file as text. A workbook's sheets are converted to tab-separated text."""

import datetime
import io
import math
import os
import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import charset_normalizer
import pandas as pd
from xopen import xopen

from ..files import PathLike
from .cells import TYPED_SUFFIX
from .layout import join_rows

Source = PathLike | IO[bytes] | IO[str]
MAX_BYTES = 500_000_000
# In order of preference. A table has too few words for ranking the valid encodings by language.
ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
ZIP_SIGNATURE, OLE_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # .xlsx and .ods; .xls
HEAD_LENGTH = 4096  # characters that are checked for binary content
MAX_CONTROL_FRACTION = 1 / 12  # about 1 in 11 random bytes is a control character


def iter_sheet_texts(source: Source, sheet: str | None) -> Iterator[tuple[str | None, str]]:
    """Yield each sheet's name and its text, with LF line endings. A text file has the name None."""
    data = _decompress_bytes(_read_bytes(source))
    if data.startswith((ZIP_SIGNATURE, OLE_SIGNATURE)):
        yield from _iter_worksheets(data, sheet)
    elif sheet is not None:
        raise ValueError(f"the sheet {sheet!r} was specified, but it is not a workbook")
    else:
        yield None, _decode_text(data)


def _read_bytes(source: Source) -> bytes:
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            _validate_byte_count(os.fstat(file.fileno()).st_size)
            return _read_bytes(file)
    data = source.read(MAX_BYTES + 1)
    _validate_byte_count(len(data))
    return data.encode() if isinstance(data, str) else data


def _decompress_bytes(data: bytes) -> bytes:
    try:
        with xopen(io.BytesIO(data), "rb", threads=0) as file:
            data = file.read(MAX_BYTES + 1)
    except Exception as error:  # each compression format has its own exception types
        raise ValueError(f"it is a corrupt compressed file ({error})") from None
    _validate_byte_count(len(data))
    return data


def _decode_text(data: bytes) -> str:
    """Return `data` as text, ignoring any encoding that it declares. Reject binary and JSON."""
    matches = charset_normalizer.from_bytes(
        data, threshold=math.inf, cp_isolation=ENCODINGS, preemptive_behaviour=False
    )
    text = str(min(matches, key=lambda match: ENCODINGS.index(match.encoding)))
    head = text[:HEAD_LENGTH]
    if sum(c < " " and not c.isspace() for c in head) > 1 + MAX_CONTROL_FRACTION * len(head):
        raise ValueError("it is a binary file, not text or a workbook")
    if re.match(r'\s*(\{\s*"|\[\s*[{[])', head):
        raise ValueError("it is JSON, not a table; save it as CSV")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _validate_byte_count(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")


def _iter_worksheets(data: bytes, sheet: str | None) -> Iterator[tuple[str, str]]:
    """Yield the name and text of the worksheet named `sheet`, or else of each visible one."""
    from python_calamine import CalamineError, SheetVisibleEnum

    try:
        if data.startswith(ZIP_SIGNATURE):
            members = zipfile.ZipFile(io.BytesIO(data)).infolist()
            _validate_byte_count(sum(member.file_size for member in members))
        book = pd.ExcelFile(io.BytesIO(data), engine="calamine").book
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if sheet is not None:
            names = [name for name in book.sheet_names if name.casefold() == sheet.casefold()]
        if not names:
            raise ValueError(f"there is no sheet {sheet!r}; it has {', '.join(book.sheet_names)}")
        for name in names:
            worksheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = worksheet.to_python(skip_empty_area=False)
            yield name, join_rows((map(_format_cell, row) for row in rows), "\t")
    except (CalamineError, zipfile.BadZipFile) as error:
        message = f"it is a binary file that does not open as a workbook ({error})"
        raise ValueError(message) from None


def _format_cell(cell: Any) -> str:
    """Return a workbook's typed cell as unambiguous text."""
    if isinstance(cell, datetime.timedelta):
        return str(cell) if cell.days else f"0 days {cell}"
    if type(cell) in (int, float):
        return repr(cell).removesuffix(".0") + TYPED_SUFFIX
    return str(cell).replace("\r", "")
