"""Every kind of placement change, while clients write and read."""
import concurrent.futures
import random
import threading

from support.relocations import SCHEMA, Bank, RelocationTestCase


class UnderLoad(RelocationTestCase):
    spares = 1

    def test_no_client_notices(self):
        self.home.sql(SCHEMA)
        photos = self.value("SELECT sum(hashtext(photo)) FROM account")
        first, spare = self.cluster.workers[0], self.cluster.spares[0]
        changes = [
            "SELECT create_distributed_table_concurrently('account', 'id')",
            "SELECT create_distributed_table_concurrently('posting', 'account')",
            "SELECT create_distributed_table_concurrently('journal', 'transfer')",
            "SELECT alter_distributed_table('journal', 'account', colocate_with => 'account')",
            f"SELECT citus_add_node('127.0.0.1', {spare.port})",
            "SELECT rebalance_table_shards()",
            "SELECT colocate.isolate_tenant('account', 50, 2)",
            "SELECT alter_distributed_table('account', shard_count => 5, cascade_to_colocated => true)",
            "SELECT colocate.split_shard(min(shard_id)) FROM colocate.shards WHERE NOT pinned",
            f"SELECT citus_drain_node('127.0.0.1', {spare.port})",
            "SELECT create_reference_table('journal')",
            "SELECT colocate.distribute('journal', 'account')",
            "SELECT undistribute_table('account', cascade_via_foreign_keys => true)",
        ]
        with Bank([self.home, first]) as bank:
            for change in changes:
                self.home.sql(change)
                bank.wait_for_progress()
                self.assertEqual((bank.errors, bank.bad_audits), ([], []), change)
        self.assert_books_balance(bank)
        self.assertEqual(self.value("SELECT count(*) FROM journal WHERE checked"), len(bank.acknowledged))
        self.assertEqual(self.value("SELECT sum(hashtext(photo)) FROM account"), photos)
        self.assertGreaterEqual(self.value("SELECT count(*) FROM colocate.jobs WHERE rows_copied > 0"), 6)


class EveryKindOfWrite(RelocationTestCase):
    """Each client keeps its own rows in a dictionary too, and compares after every write."""

    workers = 3

    def write(self, session, dice, client, rows):
        key, other, value = dice.randrange(300), dice.randrange(300), dice.randrange(10**6)
        mine = f"client = {client} AND key = {key}"
        upsert = (f"INSERT INTO item VALUES ({client}, {key}, {value}) "
                  "ON CONFLICT (client, key) DO UPDATE SET value = excluded.value")
        kind = dice.randrange(7)
        if kind == 0:
            session.execute(f"DELETE FROM item WHERE {mine}")
            rows.pop(key, None)
        elif kind == 1 and key in rows and other not in rows:
            session.execute(f"UPDATE item SET key = {other} WHERE {mine}")
            rows[other] = rows.pop(key)
        elif kind == 2:
            fresh = {new: value for new in range(key, key + 5) if new not in rows}
            with session.cursor().copy("COPY item FROM STDIN") as copy:
                for row in fresh.items():
                    copy.write_row((client, *row))
            rows.update(fresh)
        elif kind == 3:
            session.execute(f"BEGIN; SAVEPOINT s; {upsert}; ROLLBACK TO s;"
                            f"SELECT FROM item WHERE {mine} FOR SHARE; END")
        elif kind == 4:
            session.execute("PREPARE bump AS UPDATE item SET value = value + 1 WHERE client = $1;"
                            f"EXECUTE bump({client}); DEALLOCATE bump")
            rows.update({old: rows[old] + 1 for old in rows})
        else:
            session.execute(f"DO $$ BEGIN {upsert}; PERFORM pg_sleep(0.01); END $$" if kind == 5 else upsert)
            rows[key] = value

    def read(self, session, dice, client):
        if dice.randrange(2):
            return session.execute("SELECT key, value FROM item WHERE client = %s", [client]).fetchall()
        with session.cursor().copy("COPY item TO STDOUT") as copy:
            return [(int(key), int(value)) for owner, key, value in copy.rows() if int(owner) == client]

    def client(self, number, stop):
        session, dice, rows = self.connect(self.cluster.nodes[number]), random.Random(number), {}
        while not stop.is_set():
            self.write(session, dice, number, rows)
            self.assertEqual(sorted(self.read(session, dice, number)), sorted(rows.items()))

    def test_no_write_is_lost(self):
        self.home.sql("CREATE TABLE item (client int, key int, value int, PRIMARY KEY (client, key))")
        changes = [
            "colocate.distribute('item', 'key')",
            "colocate.merge_shards(array_agg(shard_id)) FROM colocate.shards",
            "colocate.replicate('item')",
            "colocate.distribute('item', 'client')",
            "alter_distributed_table('item', 'key')",
            "colocate.undistribute('item')",
        ]
        stop = threading.Event()
        with concurrent.futures.ThreadPoolExecutor() as pool:
            clients = [pool.submit(self.client, number, stop) for number in range(3)]
            try:
                for change in changes:
                    self.finish(self.start(f"SELECT {change}"))
            finally:
                stop.set()
            for client in clients:
                client.result()
        self.assert_at_rest()
