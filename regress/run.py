#!/usr/bin/python3
"""Runs the tests against the extension installed in the PostgreSQL that PG_CONFIG names.

A test's name is KIND/NAME, and for a cluster test cluster/NAME.CLASS.METHOD. Outputs and logs go to results/.
"""
import argparse
import collections
import fnmatch
import os
import re
import subprocess
import sys
import time
import traceback
import unittest

from support.cluster import PROGRAM, REPOSITORY, exit_on_sigterm
from support.scripts import RESULTS, ScriptRunner

REGRESS = REPOSITORY / "regress"
SCRIPT_KINDS = {"sql": "*.sql", "oracle": "*.sql", "isolation": "*.spec"}
SHOWN_LINES = 150


class Report:
    def __init__(self):
        self.names = collections.defaultdict(list)
        self._last = time.monotonic()

    def add(self, outcome: str, name: str, details: str = "") -> None:
        now = time.monotonic()
        self.names[outcome].append(name)
        lines = details.splitlines()
        if len(lines) > SHOWN_LINES:
            lines[SHOWN_LINES:] = [f"... and {len(lines) - SHOWN_LINES} more lines"]
        print(f"{outcome:8}{name} ({now - self._last:.1f} s)", *lines, sep="\n    ", flush=True)
        self._last = now

    def close(self) -> int:
        passed, failed, skipped = (len(self.names[outcome]) for outcome in ("ok", "FAILED", "skipped"))
        if failed:
            print("Failed:", *self.names["FAILED"], sep="\n    ")
        print(f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))
        return 0 if passed and not failed else 1


def selected(name: str, patterns: list[str]) -> bool:
    """A pattern matches any run of whole parts of a name: `oracle`, `joins`, `oracle/join*`."""
    parts = "/" + name.replace(".", "/") + "/"
    return not patterns or any(fnmatch.fnmatchcase(parts, f"*/{p.replace('.', '/')}/*") for p in patterns)


def run_unit_tests(patterns: list[str], report: Report) -> None:
    files = sorted(REGRESS.glob("unit/*_test.cpp"))
    chosen = [file for file in files if selected(f"unit/{file.stem.removesuffix('_test')}", patterns)]
    if not chosen:
        return
    subprocess.run(["cmake", "--build", PROGRAM.parent, "--target", "unit_tests"], check=True)
    for file in chosen:
        suites = set(re.findall(r"^TEST(?:_F|_P)?\((\w+)", file.read_text(), re.MULTILINE))
        wanted = ":".join(f"{suite}.*:*/{suite}.*" for suite in suites)
        done = subprocess.run([PROGRAM.parent / "unit_tests", f"--gtest_filter={wanted}"],
                              text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        passed = re.findall(r"^\[ +OK \] (\S+)", done.stdout, re.MULTILINE)
        for test in passed:
            report.add("ok", f"unit/{file.stem.removesuffix('_test')}.{test}")
        if done.returncode or not passed:
            report.add("FAILED", f"unit/{file.stem.removesuffix('_test')}", done.stdout)


def run_scripts(patterns: list[str], report: Report, accept: bool) -> None:
    runner = ScriptRunner(accept)
    for kind, files in SCRIPT_KINDS.items():
        for script in sorted((REGRESS / kind).glob(files)):
            if not selected(name := f"{kind}/{script.stem}", patterns):
                continue
            try:
                failure = getattr(runner, kind)(script)
            except Exception:
                failure = traceback.format_exc(limit=-1)
            report.add("FAILED" if failure else "ok", name, failure)
    runner.close()


class ClusterResult(unittest.TestResult):
    def __init__(self, report: Report):
        super().__init__()
        self._report = report

    @staticmethod
    def name(test) -> str:
        return "cluster/" + test.id().removeprefix("test_")

    def addSuccess(self, test):
        self._report.add("ok", self.name(test))

    def addError(self, test, error):
        super().addError(test, error)
        self._report.add("FAILED", self.name(test), self.errors[-1][1])

    addFailure = addError

    def addSubTest(self, test, subtest, error):
        if error:
            self.addError(subtest, error)

    def addSkip(self, test, reason):
        self._report.add("skipped", self.name(test), reason)


def cases(suite):
    for test in suite:
        yield from cases(test) if isinstance(test, unittest.TestSuite) else [test]


def run_cluster_tests(patterns: list[str], report: Report) -> None:
    tests = cases(unittest.TestLoader().discover(str(REGRESS / "cluster")))
    # A file that cannot be imported becomes a failing test, named after the file.
    chosen = [test for test in tests
              if selected(ClusterResult.name(test), patterns) or selected(test.id(), patterns)
              or test.id().startswith("unittest.loader")]
    unittest.TestSuite(chosen).run(ClusterResult(report))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accept", action="store_true", help="make the outputs the expected files")
    parser.add_argument("patterns", nargs="*", help="run only these kinds or tests")
    arguments = parser.parse_args()

    exit_on_sigterm()
    for variable in [name for name in os.environ if re.match("PG[A-Z]", name)]:
        del os.environ[variable]
    RESULTS.mkdir(exist_ok=True)
    report = Report()
    run_unit_tests(arguments.patterns, report)
    run_scripts(arguments.patterns, report, arguments.accept)
    run_cluster_tests(arguments.patterns, report)
    return report.close()


if __name__ == "__main__":
    sys.exit(main())
