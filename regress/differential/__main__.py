"""Compares a cluster with one plain server on generated statements. Reproductions go to results/."""
import argparse
import itertools
import sys

from support.cluster import Cluster, PlainServer, exit_on_sigterm

from .tester import STRATEGIES, Tester


def main() -> int:
    parser = argparse.ArgumentParser(prog="make differential ARGS=", description=__doc__)
    parser.add_argument("--statements", type=int, default=10000, help="how many to compare")
    parser.add_argument("--seed", type=int, default=1, help="of the first round; the rest follow")
    parser.add_argument("--strategy", choices=STRATEGIES, help="for every join (default: each round picks one)")
    parser.add_argument("--node", type=int, help="where the client connects (default: each round picks one)")
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--shrink-seconds", type=float, default=20)
    parser.add_argument("--reports-per-kind", type=int, default=3)
    options = parser.parse_args()

    exit_on_sigterm()
    with Cluster(options.workers) as cluster, PlainServer() as plain:
        tester = Tester(cluster, plain, options.shrink_seconds, options.reports_per_kind)
        try:
            for seed in itertools.count(options.seed):
                reported = len(tester.reports)
                tester.run_round(seed, options.strategy, options.node)
                for path in tester.reports[reported:]:
                    print(path, flush=True)
                if tester.compared + tester.differences.total() >= options.statements:
                    break
        finally:
            cluster.save_logs("differential")
        crashes = cluster.crashes()

    for kind, count in tester.differences.most_common():
        print(f"{count:6} {kind}")
    print(*crashes, f"Seeds {options.seed} to {seed}; {tester.unusable.total()} cases had no answer on one server.",
          sep="\n")
    print(f"{tester.compared} passed, {tester.differences.total() + len(crashes)} failed")
    return int(bool(tester.differences or crashes))


if __name__ == "__main__":
    sys.exit(main())
