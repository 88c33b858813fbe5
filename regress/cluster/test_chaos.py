"""A short run of `make chaos`."""
from support import ClusterTestCase
from support.chaos import SETTINGS, Chaos


class ShortChaos(ClusterTestCase):
    workers = 3
    settings = SETTINGS

    def test_nothing_is_lost_partial_or_torn(self):
        chaos = Chaos(self.cluster, seed=1)
        self.assertEqual(chaos.run(faults=8), [])
        self.assertTrue(all(chaos.counts[job] for job in ("transfer", "sum", "sum_in_steps", "follow", "jobs")), chaos.counts)
