"""Small tars in memory."""

import io
import tarfile
from collections.abc import Mapping


def make_tar(files: Mapping[str, str], **attributes: int) -> bytes:
    """Of regular files, with no entries for their directories. `attributes` are TarInfo's."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            for key, value in attributes.items():
                setattr(member, key, value)
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def read_tar(archive: bytes) -> dict[str, str | None]:
    """The text of each regular file, and None for each other member."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {
            member.name: tar.extractfile(member).read().decode(errors="replace")
            if member.isfile()
            else None
            for member in tar
        }
