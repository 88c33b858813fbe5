"""A short run of `make chaos`."""
from support import ClusterTestCase
from support.chaos import SETTINGS, Chaos


class ShortChaos(ClusterTestCase):
    workers = 3
    settings = SETTINGS

    def test_nothing_is_lost_partial_or_torn(self):
        chaos = Chaos(self.cluster, seed=1)
        self.assertEqual(chaos.run(faults=8), [])
        for work in ("transfer", "sum", "sum_in_steps", "follow", "jobs"):
            self.assertGreater(chaos.counts[work], 0, work)
