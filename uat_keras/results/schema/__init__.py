"""The saved format, version 2: JSON whose structure is defined here and nowhere else.

These records are independent of the result classes, which convert to and from them. Every field
is required and validated on loading. JSON has no NaN or infinity, so a field that may hold one
allows null. Any change here needs a new `VERSION`, a migration, and fixtures in `tests/saved`.
"""

from typing import Annotated, Literal

import msgspec

from .fit import FitRecord
from .law import LawRecord
from .network import DenseNetworkRecord, NetworkRecord

VERSION = 2

ResultRecord = NetworkRecord | DenseNetworkRecord | FitRecord | LawRecord


class Header(msgspec.Struct):
    """The fields that every version has."""

    format: Literal["uat-keras"]
    version: Annotated[int, msgspec.Meta(ge=1)]


class Document(Header, forbid_unknown_fields=True):
    result: ResultRecord


def encode_record(record: ResultRecord) -> bytes:
    """Return the JSON document of `record`. NumPy values become lists and numbers."""
    document = Document("uat-keras", VERSION, record)
    return msgspec.json.encode(document, enc_hook=lambda numpy_value: numpy_value.tolist())


def decode_version(content: bytes) -> int:
    """Return the format version of a document, which must not be later than `VERSION`."""
    version = msgspec.json.decode(content, type=Header).version
    if version > VERSION:
        raise ValueError(f"its format, version {version}, needs a later uat-keras")
    return version


def decode_record(content: bytes) -> ResultRecord:
    """Return the validated result of a document. The `ValueError` names any invalid field."""
    decode_version(content)
    return msgspec.json.decode(content, type=Document).result
