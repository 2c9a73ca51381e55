import contextlib
import socket
import threading
from pathlib import Path

import pytest

# These begin first, so that no core is left waiting for one of them at the end.
LONGEST = {"test_now", "test_steps", "test_pasting", "test_replica", "test_object_store", "test_integrations"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker("services")
    items.sort(key=lambda item: item.path.stem not in LONGEST)


class Proxy(contextlib.AbstractContextManager):
    """Relays a loopback port, and drops or freezes a connection once `after` bytes have come back through it."""

    def __init__(self, port, after, faults=1, freeze=False):
        self._target, self._after, self._freeze, self.faults_left = port, after, freeze, faults
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port, self._sockets = self._listener.getsockname()[1], []
        threading.Thread(target=self._accept, daemon=True).start()

    def __exit__(self, *_):
        for each in self._listener, *self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, server = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._target))
                self._sockets += [client, server]
                for ends in (client, server, False), (server, client, True):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, target, may_fail):
        count = 0
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                count += len(data)
                if may_fail and self.faults_left and count > self._after:
                    self.faults_left -= 1
                    target.sendall(data[: len(data) // 2])
                    if self._freeze:
                        return
                    break
                target.sendall(data)
        for each in source, target:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
