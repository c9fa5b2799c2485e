"""A COPC file or an Entwine dataset on a server, a node at a time."""

from .. import remote, survey
from ..remote import Url
from ..source import Source
from . import las


def read(url: Url) -> Source:
    remote.version_of(url, asks_server=True)
    file = survey.open_file(url)
    header, described, count = file.header, las.of_nodes(file), len(file.keys)
    kind = described.point_format.dtype()
    batches = ((file.read([row])[0].view(kind).copy(), (row + 1) / count) for row in range(count))
    return Source(batches, header.reference, described, header.scales, header.offsets)
