"""Ends the download of a file once it is known to exist."""

from crawler_project.extract.page import has_media_type
from crawler_project.model.http import START_SIZE, BodyTest, Digest, Reply


class FileCheck:
    """Is asked at a response's head, and after each part, whether that is enough.

    A small file is read to its end, which keeps the connection open. `is_parsed` says which
    bodies are needed. `may_be_mislabelled` is true if one may come under any media type.
    """

    def __init__(self, is_parsed: BodyTest, may_be_mislabelled: bool, max_size: int) -> None:
        self._is_parsed = is_parsed
        self._may_be_mislabelled = may_be_mislabelled
        self._max_size = max_size
        # The body so far, while it is needed to tell what the file is.
        self._start: bytes | None = None
        self.has_stopped = False
        # The size that the headers give, if it is that of the body.
        self.size: int | None = None

    def is_enough(self, reply: Reply, part: bytes | None) -> bool:
        """`part` is None at the head."""
        if part is None:
            self.has_stopped = self._head_is_enough(reply)
        elif self._start is not None:
            self._start += part
            if len(self._start) > START_SIZE:
                start, self._start = self._start[:START_SIZE], None
                self.has_stopped = not self._is_parsed(reply, start)
        if self.has_stopped:
            reply.digest = Digest(0, "")  # so that nobody decodes what has come
        return self.has_stopped

    def _head_is_enough(self, reply: Reply) -> bool:
        if not 200 <= (reply.status or 0) < 300 or self._is_parsed(reply, b""):
            return False
        stated, is_coded = reply.header("content-length").strip(), reply.values("content-encoding")
        length = int(stated) if stated.isdecimal() and len(stated) < 19 else None
        self.size = None if is_coded else length
        if length is not None and length > self._max_size:
            return True
        if length is not None and length <= START_SIZE:
            return False
        kind = reply.header("content-type").lower()
        is_media = kind.startswith(("image/", "audio/", "video/", "font/", "application/pdf"))
        if is_media or (has_media_type(kind) and not self._may_be_mislabelled):
            return True
        self._start = None if is_coded else b""
        return False
