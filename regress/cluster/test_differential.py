"""A quick run of the differential tester. `make differential` is the long one."""
from differential.schema import SHARED_OBJECTS
from differential.tester import STRATEGIES, Tester
from support import ClusterTestCase, PlainServer


class Differential(ClusterTestCase):
    workers = 3

    def test_each_strategy_gives_one_servers_answers(self):
        with PlainServer() as plain:
            tester = Tester(self.cluster, plain, shrink_seconds=5, reports_per_kind=1)
            for seed in range(3 * len(STRATEGIES)):
                tester.run_round(seed, STRATEGIES[seed % len(STRATEGIES)])
        self.assertFalse(tester.differences, "\n".join(path.read_text()[-3000:] for path in tester.reports))
        self.assertGreater(tester.compared, 1500)

    def test_a_wrong_answer_is_found_and_shrunk(self):
        with PlainServer() as plain, PlainServer() as faulty:
            faulty.home.sql("""
                CREATE FUNCTION public.upper(text) RETURNS text RETURN $1;
                ALTER DATABASE postgres SET search_path = public, pg_catalog""")
            tester = Tester(faulty, plain, reports_per_kind=1)
            for seed in range(20):
                if not tester.reports:
                    tester.run_round(seed)
        reproduction = tester.reports[0].read_text()
        for path in tester.reports:
            path.unlink()
        self.assertIn("upper(", reproduction)
        self.assertIn(SHARED_OBJECTS, reproduction)
        self.assertLess(len(reproduction.splitlines()), 30)
