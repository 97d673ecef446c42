import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def names(requirements):
    return {re.match(r"[\w.-]+", line)[0].lower().replace("_", "-") for line in requirements}


def pins(file):
    return {line for line in (ROOT / file).read_text().splitlines() if not line.startswith("#")}


def test_the_pinned_requirements_cover_the_declared_ones_and_agree():
    extras = PROJECT["project"]["optional-dependencies"]
    assert names(PROJECT["project"]["dependencies"]) <= names(pins("requirements.txt"))
    assert names(extras["spark"]) <= names(pins("requirements-spark.txt"))
    assert names(extras["test"]) <= names(pins("requirements-test.txt"))
    assert pins("requirements.txt") < pins("requirements-spark.txt") < pins("requirements-test.txt")


def test_the_product_imports_nothing_that_only_tests_install():
    ours = PROJECT["tool"]["importlinter"]["root_packages"]
    graph = grimp.build_graph(
        *ours, include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )
    outside = {name.partition(".")[0] for name in graph.modules} - {*ours, *sys.stdlib_module_names}
    installed, providers = names(pins("requirements-spark.txt")), packages_distributions()
    assert {name for name in outside if not names(providers.get(name, [])) & installed} == set()
