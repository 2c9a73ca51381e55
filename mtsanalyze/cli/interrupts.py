"""Ctrl-C, SIGTERM and SIGHUP end a command quietly, even in a library that hides the KeyboardInterrupt."""

import contextlib
import signal
import sys
from collections.abc import Iterator

_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
_AGAIN_SECONDS = 0.2
_arrived = False


def has_arrived() -> bool:
    """If so, any error is only its echo: py4j, for one, reports the connection that it has just closed itself."""
    return _arrived


@contextlib.contextmanager
def listening() -> Iterator[None]:
    signal.signal(signal.SIGALRM, _interrupt_again)
    try:
        for number in _SIGNALS:
            if number == signal.SIGINT or signal.getsignal(number) == signal.SIG_DFL:  # nohup is respected
                signal.signal(number, _interrupt)
        yield
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)


def _interrupt(*_: object) -> None:
    global _arrived
    _arrived = True
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # so that cleaning up is not cut short
    if logging := sys.modules.get("logging"):
        logging.disable()  # py4j would log the interrupt with a traceback
    sys.unraisablehook = lambda _: None  # and so would Python, in a finalizer or at exit
    signal.setitimer(signal.ITIMER_REAL, _AGAIN_SECONDS, _AGAIN_SECONDS)
    raise KeyboardInterrupt


def _interrupt_again(*_: object) -> None:
    """With no exception on its way out, the interrupt was swallowed."""
    if sys.exception() is None:
        raise KeyboardInterrupt
