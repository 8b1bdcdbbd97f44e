"""Run the speed benchmarks named on the command line, or all. docs/benchmarks.md explains each."""

import argparse
import os
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import interfaces, library

PARTS: dict[str, Callable[[], None]] = {
    **{model: partial(library.benchmark_compare, model) for model in library.TIMED_MODELS},
    "estimators": library.benchmark_user_estimators,
    "ways": interfaces.benchmark_interfaces,
    "gains": library.benchmark_gains,
    "reading": library.benchmark_csv_reading,
    "commands": interfaces.benchmark_commands,
    "dashboard": interfaces.benchmark_dashboard,
    "sliders": interfaces.benchmark_sliders,
    "visitors": interfaces.benchmark_concurrent_sessions,
    "scale": library.benchmark_large_tables,
    "classes": library.benchmark_many_classes,
}

if __name__ == "__main__":
    # scikit-learn warns about rare classes on every fold, in every worker.
    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--baseline", type=Path, help="a checkout to time beside this dashboard")
    args = parser.parse_args()
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"part={unknown.pop()!r} is invalid: use one of {', '.join(PARTS)}.")
    if args.baseline:
        interfaces.benchmark_against_checkout(args.baseline)
    for name in args.parts if args.parts or args.baseline else PARTS:
        PARTS[name]()
