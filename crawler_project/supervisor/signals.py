"""Stopping a process in good order."""

import signal
import threading


def stop_signal() -> threading.Event:
    """Return an event that the first SIGTERM or Ctrl-C sets. A second one interrupts."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        # From a thread, because the interrupted code may hold the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop
