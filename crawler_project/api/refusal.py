"""An answer that is not what the caller asked for."""

from http import HTTPStatus


class Refusal(Exception):
    """`code` is for programs. The message says what happened, and what to do next."""

    def __init__(self, status: HTTPStatus, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


def bad_request(message: str) -> Refusal:
    return Refusal(HTTPStatus.BAD_REQUEST, "BAD_REQUEST", message)
