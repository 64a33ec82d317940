"""No file in `benchmarks` is left to rot: a test runs each script, and each helper serves a script."""

import ast
import re

import pytest
from paths import ROOT

SOURCES = {path.stem: path.read_text("utf-8") for path in (ROOT / "benchmarks").glob("*.py")}
SCRIPTS = sorted(name for name, source in SOURCES.items() if "\ndef main(" in source)


@pytest.fixture(scope="module")
def all_tests():
    return "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))


def imported_by(name):
    for node in ast.walk(ast.parse(SOURCES[name])):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_test_runs_the_script(script, all_tests):
    """By `benchmark_runs.run`, by its `main`, or as a process."""
    ways = rf"\brun\(\s*{script}\b", rf"\b{script}\.main\(", rf'"benchmarks" / "{script}\.py"'
    assert any(re.search(way, all_tests) for way in ways), f"give {script}.py a quick run in tests/benchmarks"


def test_each_helper_is_reached_from_a_script():
    reached, waiting = set(), set(SCRIPTS)
    while waiting:
        reached.add(name := waiting.pop())
        waiting |= SOURCES.keys() & set(imported_by(name)) - reached
    assert reached == SOURCES.keys()
