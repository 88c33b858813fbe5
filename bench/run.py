#!/usr/bin/python3
"""Runs the same work on colocate, one plain server and, where it is installed, Citus.

The engines take turns, and each figure is the median of the rounds. A query whose rows on colocate differ from
the plain server's counts as failed. The tables and the chart go to results/.
"""
import argparse
import fnmatch
import os
import platform
import re
import statistics
import subprocess
import sys
from pathlib import Path

import report
from engines import CITUS, CITUS_FEW_SHARDS, COLOCATE, PLAIN, Engine, citus_is_installed
from support.cluster import PG_CONFIG, PROGRAM, REPOSITORY, exit_on_sigterm, run, scratch
from workloads import WORKLOADS, Throughput

ENGINES = {"plain": [PLAIN], "colocate": [COLOCATE], "citus": [CITUS, CITUS_FEW_SHARDS]}


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="workloads or data sets; `core` is the in-process costs: "
                        + " ".join(workload.name for workload in WORKLOADS))
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=2, help="of each pgbench run")
    parser.add_argument("--clients", type=int, default=4)
    parser.add_argument("--engines", default="plain,colocate" + ",citus" * citus_is_installed())
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="for every server")
    parser.add_argument("--publish", action="store_true", help="put the tables and the chart in the manual")
    return parser.parse_args()


def write_events() -> None:
    with open(scratch() / "events.tsv", "w") as file:
        file.writelines(f"{n % 10007}\t{n % 7}\tevent {n} of the million\n" for n in range(1_000_000))


def measure(workload, engines: list[Engine], options) -> dict:
    samples, digests = {engine.name: [] for engine in engines}, {}
    for engine in engines:
        engine.load(workload.data)
    for _ in range(options.rounds):
        for engine in engines:
            if samples[engine.name] is None:
                continue
            try:
                if isinstance(workload, Throughput):
                    figure = engine.throughput(workload, options.seconds)
                else:
                    figure, digests[engine.name] = engine.time(workload)
                    if engine.name == COLOCATE and digests.get(PLAIN, digests[COLOCATE]) != digests[COLOCATE]:
                        raise RuntimeError("the rows differ from one server's")
                samples[engine.name].append(figure)
            except RuntimeError as error:
                print(f"{workload.name} fails on {engine.name}: {str(error).splitlines()[0]}", file=sys.stderr)
                samples[engine.name] = None
    return {name: figures and statistics.median(figures) for name, figures in samples.items()}


def conditions(options) -> str:
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    version = run(PG_CONFIG, "--version").split(" (")[0].strip()
    return (f"{os.cpu_count()} cores ({model[1] if model else platform.machine()}), {version}, "
            f"scale {options.scale:g}, {options.clients} clients, median of {options.rounds} rounds"
            + "".join(f", `{setting}`" for setting in options.set) + ".\n\n")


def publish(text: str, chart: str) -> None:
    page = REPOSITORY / "citus_style_docs/benchmarks.md"
    before, start, rest = page.read_text().partition("<!-- figures -->\n")
    page.write_text(before + start + text + rest[rest.index("<!-- end of figures -->"):])
    page.with_name("speed.svg").write_text(chart)


def main() -> int:
    options = parse_options()
    exit_on_sigterm()

    def wanted(*names: str) -> bool:
        return any(fnmatch.filter(names, pattern) for pattern in options.patterns or ["*"])

    if wanted("core"):
        run("cmake", "--build", PROGRAM.parent, "--target", "core_benchmarks")
        subprocess.run([PROGRAM.parent / "core_benchmarks"], check=True)
    workloads = [workload for workload in WORKLOADS if wanted(workload.name, workload.data)]
    if not workloads:
        return 0 if wanted("core") else "No workload matches; --help lists them."
    write_events()
    engines = [Engine(name, options) for key in ENGINES if key in options.engines.split(",") for name in ENGINES[key]]
    measurements = {}
    for workload in workloads:
        taking_part = [engine for engine in engines if engine.name != CITUS_FEW_SHARDS or workload.few_shards]
        figures = measurements[workload] = measure(workload, taking_part, options)
        print(f"{workload.name:18}", *(f"{name}: {report.figure_text(figures, name):>7}" for name in figures),
              sep="   ", flush=True)

    text = conditions(options) + report.tables(measurements)
    chart = report.chart(measurements, CITUS if "citus" in options.engines else PLAIN)
    print("\n" + text)
    (REPOSITORY / "results").mkdir(exist_ok=True)
    (REPOSITORY / "results/bench.md").write_text(text)
    (REPOSITORY / "results/speed.svg").write_text(chart)
    if options.publish:
        publish(text, chart)
    return int(any(figures.get(COLOCATE, 0) is None for figures in measurements.values()))


if __name__ == "__main__":
    sys.exit(main())
