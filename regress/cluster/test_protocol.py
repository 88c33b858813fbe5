"""A node that is sent damaged data answers with an error or hangs up, and does not crash.

COLOCATE_TEST_FUZZ=50 makes the runs fifty times as long.
"""
import contextlib
import hashlib
import hmac
import os
import random
import re
import socket
import struct

import psycopg

from support import ClusterTestCase
from support.dealer import dealing_connections

SESSION, CALL, INPUT, END_INPUT, ABANDON, REPLY, DONE, ERROR, NOTICE, HANDSHAKE = range(10)
LENGTH = int(os.environ.get("COLOCATE_TEST_FUZZ", 1))
SAMPLES = """
CREATE FUNCTION written(text, anyelement) RETURNS bytea STRICT LANGUAGE c AS 'colocate', 'colocate_encode';
CREATE FUNCTION unread(text, anyelement, bytea) RETURNS int STRICT LANGUAGE c AS 'colocate', 'colocate_decode';
CREATE FUNCTION outcome(kind text, sample anyelement, message bytea) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
  RETURN unread(kind, sample, message); EXCEPTION WHEN OTHERS THEN RETURN SQLSTATE; END $$;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE moods AS RANGE (subtype = mood);
CREATE TYPE words AS RANGE (subtype = text, collation = "C");
CREATE TABLE diary (day date PRIMARY KEY, mood mood, note text, id uuid, weight float8, source regclass);
CREATE FUNCTION cheer(mood, int) RETURNS mood LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE OPERATOR + (function = cheer, leftarg = mood, rightarg = int);
CREATE COLLATION plain FROM "C";
CREATE VIEW entry AS SELECT ('2020-01-01', 'sad', repeat('long', 40), gen_random_uuid(), NULL, 'diary')::diary AS e"""
VALUES = ["'{{sad,glad},{NULL,sad}}'::mood[]", "'[sad,glad]'::moods", "'{[a,b),[c,)}'::words_multirange",
          "(SELECT ARRAY[e, NULL] FROM entry)", "ROW(1, 'x'::name, ROW('glad'::mood, 1.5))",
          "'{cheer}'::regproc[]", "'+(mood,int)'::regoperator", "'{postgres=r/postgres}'::aclitem[]"]
QUERIES = ["SELECT mood + 1, note COLLATE plain FROM diary WHERE mood = ANY ('{sad}') AND source = 'diary'::regclass",
           "INSERT INTO diary VALUES (now(), 'glad') ON CONFLICT ON CONSTRAINT diary_pkey DO UPDATE SET note = 'x'"]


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
        self.socket.settimeout(60)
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

    def test_damaged_values_rows_and_trees(self):
        session, dice = self.connect(), random.Random(1)
        session.execute(SAMPLES)
        samples = [*(("value", value) for value in VALUES), ("row", "(SELECT e FROM entry)"),
                   *(("tree", f"$${query}$$::text") for query in QUERIES)]
        for kind, sample in samples:
            def outcomes(messages: list[bytes]) -> set[str]:
                query = f"SELECT DISTINCT outcome('{kind}', {sample}, m) FROM unnest(%b) m"
                return {outcome for outcome, in session.execute(query, [messages])}

            whole, = session.execute(f"SELECT written('{kind}', {sample})").fetchone()
            self.assertEqual(outcomes([whole]), {"0"})
            for _ in range(LENGTH):
                self.assertIn("08P01", outcomes([damage(whole, dice) for _ in range(2000)]), sample)

    def test_damaged_answers(self):
        """The node's rows are fuzzed above: their columns are trusted as those of a page on disk are."""
        dice, countdown, hit = random.Random(1), [-1], set()

        def carry_answers(source, target):
            stream = source.makefile("rb")
            while header := stream.read(5):
                body = stream.read(struct.unpack("!I", header[1:])[0] - 4)
                countdown[0] -= header[:1] == b"d"
                if last := header[:1] == b"d" and countdown[0] == 0:
                    hit.add(body[0])
                    body = damage(body, dice)
                target.sendall(header[:1] + struct.pack("!I", len(body) + 4) + body)
                if last:
                    return

        worker = self.cluster.workers[0]
        self.home.sql("""
            CREATE TABLE noisy (id int); SELECT create_distributed_table('noisy', 'id');
            CREATE FUNCTION noise() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
              RAISE NOTICE 'loud' USING HINT = 'cover your ears'; NEW.id := 1 / NEW.id; RETURN NEW; END $$;
            CREATE TRIGGER noise BEFORE INSERT ON noisy FOR EACH ROW EXECUTE FUNCTION noise();
            ALTER SYSTEM SET colocate.node_conninfo = 'sslmode=disable'; SELECT pg_reload_conf()""")
        move = "UPDATE colocate.catalog_node SET ports = ARRAY[{}] WHERE node_id = 1".format
        with dealing_connections([worker], carry_answers) as port:
            self.home.sql(move(port))
            self.addCleanup(self.home.sql, move(worker.port))
            session = self.connect()
            for _ in range(100 * LENGTH):
                countdown[0] = dice.randint(1, 9)
                while countdown[0] > 0:
                    with contextlib.suppress(psycopg.DatabaseError):
                        session.execute("INSERT INTO noisy VALUES (%s)", [dice.choice([0, 1])])
                    self.assertFalse(session.closed)
        self.assertEqual(hit, {REPLY, DONE, ERROR, NOTICE, HANDSHAKE})

    def test_damaged_frames(self):
        (secret, service), = self.home.rows("SELECT secret, hashtext('sql') FROM colocate.cluster_secret")
        peer = self.peer()
        peer.send(peer.greeting("", secret))
        build = re.search(r"That one has (.*?)\. This", peer.receive()[1].decode())[1]
        peer.hang_up()

        header = struct.pack("=iiIIIiqq8B", service, 1, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0)
        frames = [frame(SESSION, 0, text("postgres") + text("") + text("postgres") + bytes(4)
                        + text("app.name") + text("value") + b"\1"),
                  frame(CALL, 1, header + bytes(4) + text("SELECT current_setting($1)") + b"\1" + text("app.name")),
                  frame(INPUT, 1, b"rows"), frame(END_INPUT, 1)]
        peer = self.peer()
        peer.send(peer.greeting(build, secret), *frames)
        self.assertEqual([peer.receive()[0], peer.receive(), peer.receive()[0]],
                         [HANDSHAKE, (REPLY, b"\1" + text("value")), DONE])
        peer.hang_up()

        dice = random.Random(1)
        for _ in range(100 * LENGTH):
            peer = self.peer()
            messages = [peer.greeting(build, secret), *frames]
            chosen = dice.choice([0, 1, 1, 2, 2, 2, 3, 4])
            messages[chosen] = damage(messages[chosen], dice)
            peer.hang_up(*messages)
        self.assertEqual(self.cluster.crashes(), [])
