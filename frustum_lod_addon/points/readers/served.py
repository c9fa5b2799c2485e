"""A COPC file or an Entwine dataset on a server, a node at a time."""

from collections.abc import Iterator

from ...core.arrays import Array
from .. import remote, survey
from ..nodes import NodeFile
from ..remote import Url
from ..source import AXES, COLOURS, Source, batch_of


def read(url: Url) -> Source:
    remote.version_of(url, asks_server=True)
    file = survey.open_file(url)
    return Source(_batches(file), file.header.reference)


def _batches(file: NodeFile) -> Iterator[tuple[Array, float]]:
    names = [name for name in ("intensity", "classification", *COLOURS) if name in file.kind.names]
    for row in range(len(file.keys)):
        [records] = file.read([row])
        fields = dict(zip(AXES, file.places(records).T, strict=True)) | {name: records[name] for name in names}
        yield batch_of(fields), (row + 1) / len(file.keys)
