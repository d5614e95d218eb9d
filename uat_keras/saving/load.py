"""`load`: open a saved `Network`, `Fit` or `Law` from any release."""

import codecs
from typing import Any

from ..files import PathLike
from ..results import schema
from ..results.dense_network import DenseNetwork
from ..results.fit import Fit
from ..results.law import Law
from ..results.network import Network
from ..results.schema.fit import FitRecord
from ..results.schema.law import LawRecord
from ..results.schema.network import DenseNetworkRecord, NetworkRecord
from .pickles import read_pickle
from .release_0_1 import migrate_pickled_fit
from .release_0_2 import decode_json, migrate_result

RESULT_TYPES: dict[type, type[Network | Law]] = {
    NetworkRecord: Network,
    DenseNetworkRecord: DenseNetwork,
    FitRecord: Fit,
    LawRecord: Law,
}
HEAD_SIZE = 4096  # bytes, within which every saved file names the package
PICKLE_PREFIXES = b"\x80", b"c"  # the first opcode of a pickled object: PROTO, or GLOBAL


def load(path: PathLike) -> Network | Fit | Law:
    """Open a result that its `save` method wrote, or that was pickled, in any release.

    Nothing that the file names is imported or executed.

    Args:
        path: A JSON file or a pickle.

    Returns:
        The `Network`, `Fit` or `Law`.

    Raises:
        OSError: If the file cannot be read.
        ValueError: If it is not a saved result, or if a field is missing or invalid.

    Example:
        >>> uat.interpolate([0, 1], [0, 2]).save("network.json")
        >>> uat.load("network.json").formula()
        '2*relu(x) - 2*relu(x - 1)'
    """
    with open(path, "rb") as file:
        head = file.read(HEAD_SIZE).removeprefix(codecs.BOM_UTF8)
        try:
            if head.lstrip().startswith(b"{") and b'"uat-keras"' in head:
                return _load_json(head + file.read())
            if head.startswith(PICKLE_PREFIXES) and b"uat_keras." in head:
                return _load_pickle(head + file.read())
            raise ValueError(
                'it is not a saved Network, Fit or Law, which has the field `format`: "uat-keras" '
                "(load_model opens a .keras model)"
            )
        except ValueError as error:
            raise ValueError(f"cannot load {path}: {error}") from None
        except RecursionError:
            raise ValueError(f"cannot load {path}: it is nested too deeply") from None


def _load_json(content: bytes) -> Network | Law:
    if schema.decode_version(content) == 1:
        return _build_result(migrate_result(decode_json(content)))
    return _build_result(schema.decode_record(content))


def _load_pickle(content: bytes) -> Network | Law:
    pickled: Any = read_pickle(content)
    if isinstance(pickled, bytes):
        return _load_json(pickled)
    if isinstance(pickled, dict) and "_solution" in pickled:
        return migrate_pickled_fit(pickled)
    return _build_result(migrate_result(pickled))


def _build_result(record: schema.ResultRecord) -> Network | Law:
    return RESULT_TYPES[type(record)].from_record(record)
