"""Measures the Action on loopback and prints a Markdown table. See benchmarks/README.md.

Exits 0 if every target is met, 1 if one is missed, and 2 if something could not be measured.
"""

import argparse
import os
import platform
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from benchmarks.speed.rows import MEASURES, Setup
from benchmarks.speed.runs import Unsound

KEPT = ("PATH", "HOME", "TMPDIR", "LANG")


def interpreter(name):
    if (found := shutil.which(name)) is None:
        raise argparse.ArgumentTypeError(f"{name} is not a program; give a virtual environment's bin/python")
    # Not resolved, since following the link would leave the virtual environment.
    return str(Path(found).absolute())


def parse():
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"{', '.join(MEASURES)}; all by default")
    parser.add_argument("--python", type=interpreter, default=sys.executable, help="an interpreter with the Action")
    parser.add_argument("--peer", type=interpreter, help="an interpreter with PR-Agent")
    parser.add_argument("--repeats", type=int, default=3, help="runs behind the median overhead")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.measures if name not in MEASURES]:
        parser.error(f"no measure is called {unknown[0]}; choose from {', '.join(MEASURES)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be 1 or more")
    if arguments.peer and [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("--peer runs only in a network namespace that has nothing but loopback; see benchmarks/README.md")
    return arguments


def main():
    arguments = parse()
    # No real key, endpoint, proxy or git setting may reach a run.
    kept = {name: os.environ[name] for name in KEPT if name in os.environ}
    os.environ.clear()
    os.environ.update(kept, GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1", NO_PROXY="127.0.0.1")

    version = subprocess.run([arguments.python, "-V"], capture_output=True, text=True).stdout.strip()
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{version} on {machine}, load {os.getloadavg()[0]:.1f} at the start.\n")
    print("| Measure | PR-Agent | Quorum Review | Target | Met |\n|---|---|---|---|---|")
    setup, missed = Setup(arguments.python, arguments.peer, arguments.repeats), False
    for name in arguments.measures or MEASURES:
        try:
            for row in MEASURES[name](setup):
                met = {True: "yes", False: "**no**", None: ""}[row.met]
                print(f"| {row.measure} | {row.peer} | {row.ours} | {row.target} | {met} |", flush=True)
                missed |= row.met is False
        except Unsound as error:
            print(f"{name} was not measured: {error}", file=sys.stderr)
            return 2
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
