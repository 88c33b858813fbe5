"""A node that is sent damaged frames answers with an error or hangs up, and does not crash."""
import hashlib
import hmac
import os
import random
import re
import socket
import struct

from support import ClusterTestCase

SESSION, CALL, INPUT, END_INPUT, ABANDON, REPLY, DONE, ERROR, NOTICE, HANDSHAKE = range(10)


def text(value: str) -> bytes:
    return struct.pack("=I", len(value.encode()) + 1) + value.encode() + b"\0"


def frame(kind: int, call: int, payload: bytes = b"") -> bytes:
    return struct.pack("=B3xI", kind, call) + payload


def damage(data: bytes, dice: random.Random) -> bytes:
    damaged = bytearray(data)
    for _ in range(dice.randint(1, 3)):
        damaged[dice.randrange(len(damaged))] = dice.choice([0, 1, 2, 255, dice.randrange(256)])
    return bytes(damaged[:dice.randrange(len(damaged))] if dice.random() < 0.3 else damaged)


class Peer:
    """The calling end of a connection between nodes, on a session of the test's."""

    def __init__(self, session):
        self.socket = socket.socket(fileno=socket.dup(session.fileno()))
        self.socket.settimeout(10)
        self._stream = self.socket.makefile("rb")
        self._send(b"Q", b"SHOW colocate.serve\0")
        self.nonce = self.receive()[1]

    def _send(self, kind: bytes, body: bytes):
        self.socket.sendall(kind + struct.pack("!I", len(body) + 4) + body)

    def send(self, *frames: bytes):
        for data in frames:
            self._send(b"d", data)

    def receive(self) -> tuple[int, bytes] | None:
        while header := self._stream.read(5):
            body = self._stream.read(struct.unpack("!I", header[1:])[0] - 4)
            if header[:1] == b"d" and body[0] != NOTICE:
                return body[0], body[8:]
        return None

    def greeting(self, build: str, secret: str) -> bytes:
        proof = hmac.digest(secret.encode(), b"\0" + self.nonce, hashlib.sha256)
        return frame(HANDSHAKE, 0, struct.pack("=4i", 0, 1, 1, 0) + bytes(32) + text(build) + proof * 2)

    def hang_up(self, *frames: bytes):
        """Sends the frames and waits for the backend to end."""
        try:
            self.send(*frames)
            self.socket.shutdown(socket.SHUT_WR)
            while self.receive():
                pass
        except ConnectionError:
            pass
        self._stream.close()
        self.socket.close()


class Protocol(ClusterTestCase):
    workers = 1

    def peer(self) -> Peer:
        with self.cluster.workers[0].connect(sslmode="disable") as session:
            peer = Peer(session)
            # The session must not say goodbye on the peer's connection.
            with socket.socket() as unconnected:
                os.dup2(unconnected.fileno(), session.fileno())
        return peer

    def test_damaged_frames(self):
        (secret, service), = self.home.rows("SELECT secret, hashtext('sql') FROM colocate.cluster_secret")
        peer = self.peer()
        peer.send(peer.greeting("", secret))
        build = re.search(r"That one has (.*?)\. This", peer.receive()[1].decode())[1]
        peer.hang_up()

        header = struct.pack("=iiIIIiqq8B", service, 1, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0)
        frames = [frame(SESSION, 0, text("postgres") + text("") + text("postgres") + bytes(4)
                        + text("app.name") + text("value") + struct.pack("=i", 6)),
                  frame(CALL, 1, header + bytes(4) + text("SELECT current_setting($1)") + b"\1" + text("app.name")),
                  frame(INPUT, 1, b"rows"), frame(END_INPUT, 1)]
        peer = self.peer()
        peer.send(peer.greeting(build, secret), *frames)
        self.assertEqual([peer.receive()[0], peer.receive(), peer.receive()[0]],
                         [HANDSHAKE, (REPLY, b"\1" + text("value")), DONE])
        peer.hang_up()

        dice = random.Random(1)
        for _ in range(int(os.environ.get("COLOCATE_TEST_FRAMES", 100))):
            peer = self.peer()
            messages = [peer.greeting(build, secret), *frames]
            chosen = dice.choice([0, 1, 1, 2, 2, 2, 3, 4])
            messages[chosen] = damage(messages[chosen], dice)
            peer.hang_up(*messages)
        self.assertEqual(self.cluster.crashes(), [])
