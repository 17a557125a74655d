"""Runs the benchmarks and prints their figures. Exits with 1 if one misses its target."""

import argparse
import importlib
import os
import pkgutil
import platform
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

import benchmarks
from benchmarks.figure import Figure


def discover() -> dict[str, Callable[[Path], Iterable[Figure]]]:
    names = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if not module.name.startswith("_")]
    modules = {name: importlib.import_module(f"benchmarks.{name}") for name in names}
    return {name: module.measure for name, module in modules.items() if hasattr(module, "measure")}


def tabulate(figures: list[Figure]) -> Table:
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    table = Table("Figure", "Watchkeep", "Baseline", "Target", "Met", caption=machine, box=box.SIMPLE_HEAD)
    for figure in figures:
        bound = "≥" if figure.more_is_better else "≤"
        columns = [f"{figure.value:.1f} {figure.unit}", "", f"{bound} {figure.target:.1f} {figure.unit}"]
        if figure.baseline:
            columns[0] += f" ({figure.value / figure.baseline:.2f}x)"
            columns[1] = f"{figure.baseline:.1f} {figure.unit}"
            columns[2] += f" ({figure.target / figure.baseline:.2f}x)"
        table.add_row(figure.name, *columns, "[green]yes" if figure.met else "[red]no")
    return table


def main() -> int:
    available = discover()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(available)} (default: all)")
    names = parser.parse_args().names or list(available)
    if unknown := [name for name in names if name not in available]:
        parser.error(f"no benchmark is named {unknown[0]}; there are: {', '.join(available)}")

    # The machine's own settings would make figures incomparable.
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    figures: list[Figure] = []
    for name in names:
        print(f"Measuring {name}...", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="watchkeep-benchmark-") as folder:
            figures += available[name](Path(folder))
    Console().print(tabulate(figures))
    return 0 if all(figure.met for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
