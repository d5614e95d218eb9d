"""The field types and the base class that all records share."""

from typing import Annotated, Any

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Column = Annotated[list[float], msgspec.Meta(min_length=1)]


def require_field(condition: Any, field: str, rule: str) -> None:
    """Raise unless `condition` holds. msgspec adds the path of the record to the message."""
    if not condition:
        raise ValueError(f"Expected `{field}` {rule}")


class Record(msgspec.Struct, forbid_unknown_fields=True):
    pass
