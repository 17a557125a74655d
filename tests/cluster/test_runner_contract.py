"""Runs tests/runner inside a cluster, where its `runner` fixture is the Ray runner."""

import re
import sys
from pathlib import Path

import pytest

from tests.support.ray_cluster import RAY_ADDRESS, ray_cluster

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(600)]

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def node():
    with ray_cluster(workers=(), head_cpus=16) as cluster:
        yield cluster.head


@pytest.mark.parametrize("file", sorted((ROOT / "tests" / "runner").glob("test_*.py")), ids=lambda file: file.stem)
def test_the_ray_runner_keeps_the_contract(node, file):
    pytest_there = ("env", f"CONTRACT_RAY_ADDRESS={RAY_ADDRESS}", sys.executable, "-m", "pytest")
    report = node.run(*pytest_there, "-v", "-p", "no:cacheprovider", file, cwd=ROOT, timeout=540)
    assert re.search(r"\[ray.* (PASSED|SKIPPED)", report)
