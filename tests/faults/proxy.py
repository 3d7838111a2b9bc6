"""A loopback proxy in front of a test broker, which can spoil one request on demand."""

import socket
import struct
import threading
from contextlib import suppress

from pipeline.kafka.dev_broker import DevBroker, free_port
from tests.kafka.scenario import QUICK_BROKER

PRODUCE, END_TRANSACTION = 0, 26
CORRUPT_MESSAGE = struct.pack(">hq", 2, -1)  # a partition's error code, and no offset
FAULTS = {
    "lose-commit-request": END_TRANSACTION,
    "lose-commit-answer": END_TRANSACTION,
    "delay-commit-request": END_TRANSACTION,
    "lose-produce-answer": PRODUCE,
    "damage-batch": PRODUCE,
}


class Proxy:
    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.behind = free_port()
        self.struck = threading.Event()
        self._fault = None
        self._delayed = None

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_error):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def broker(self, folder):
        """A broker that sends the proxy's clients back to the proxy. Others connect directly."""
        broker = DevBroker(folder, settings=QUICK_BROKER)
        broker.settings["listeners"] += f",PROXIED://127.0.0.1:{self.behind}"
        broker.settings["listener.security.protocol.map"] += ",PROXIED:PLAINTEXT"
        advertised = f"PLAINTEXT://{broker.address},PROXIED://{self.address}"
        broker.settings["advertised.listeners"] = advertised
        return broker

    def spoil_next(self, fault):
        self.struck.clear()
        self._fault = fault

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self.behind)) as up:
            while request := _frame(client):
                (api,) = struct.unpack_from(">h", request, 4)
                fault = None
                if FAULTS.get(self._fault) == api:
                    fault, self._fault = self._fault, None
                    if fault != "damage-batch":
                        self.struck.set()
                if fault == "delay-commit-request":
                    self._delayed = request
                if fault in ("lose-commit-request", "delay-commit-request"):
                    return
                if fault == "damage-batch":
                    request = request[:-1] + bytes([request[-1] ^ 0xFF])
                up.sendall(request)
                answer = _frame(up)
                if fault == "damage-batch":
                    self._note_refusal(answer)
                if fault in ("lose-commit-answer", "lose-produce-answer") or not answer:
                    return
                if api == PRODUCE and b".deltas" in request:
                    self._deliver_delayed()
                client.sendall(answer)

    def _note_refusal(self, answer):
        """After any other answer the client may send the batch again, whole."""
        if CORRUPT_MESSAGE in answer:
            self.struck.set()
        else:
            self._fault = "damage-batch"

    def _deliver_delayed(self):
        """In the middle of a later transaction, where it would commit deltas with no checkpoint."""
        request, self._delayed = self._delayed, None
        if request:
            with socket.create_connection(("127.0.0.1", self.behind)) as up:
                up.sendall(request)
                _frame(up)


def _frame(connection):
    head = connection.recv(4, socket.MSG_WAITALL)
    if len(head) < 4:
        return b""
    return head + connection.recv(int.from_bytes(head), socket.MSG_WAITALL)
