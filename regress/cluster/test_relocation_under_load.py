"""Every kind of placement change, while clients write and read."""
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
