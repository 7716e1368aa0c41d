"""Stopping in time after SIGTERM or Ctrl-C, even if the event loop is blocked."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from types import FrameType

from crawler_project.frontier.keeper import LeaseKeeper

logger = logging.getLogger(__name__)

# How long what is in flight may take to finish, once a worker is told to stop.
GRACE = 7.0


def watch_signals(keeper: LeaseKeeper, is_stuck: Callable[[], bool], is_supervised: bool) -> None:
    """Keep the deadline after SIGTERM or Ctrl-C even if a callback blocks the event loop."""

    def exit_if_stuck() -> None:
        if is_stuck():
            logger.error("A callback or pipeline is blocking this worker. Handing its tasks back.")
            keeper.close()
            logging.shutdown()
            os._exit(1)

    def chain(number: signal.Signals) -> None:
        scrapys = signal.getsignal(number)
        if not callable(scrapys) or scrapys is signal.default_int_handler:
            return

        def handle(received: int, frame: FrameType | None) -> None:
            timer = threading.Timer(GRACE + 0.5, exit_if_stuck)
            timer.daemon = True
            timer.start()
            scrapys(received, frame)
            if is_supervised:
                # `pkill crawler` reaches both, and the supervisor then passes its own on.
                signal.signal(signal.SIGTERM, lambda *_: None)

        signal.signal(number, handle)

    if threading.current_thread() is threading.main_thread():
        chain(signal.SIGTERM)
        chain(signal.SIGINT)
