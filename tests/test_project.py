"""The manual runs, the package installs, and imports point one way."""

import ast
import re
import shutil
import subprocess
import sys

import pytest

import fastreg as fr

from .conftest import ROOT

LAYERS = [
    "_kernels",
    "_data",
    "_families",
    "_solvers",
    "_inference",
    "_problems",
    "_resampling",
    "_batch",
    "_storage",
    "_estimators",
    "_drivers",
]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if snippets(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run(page):
    namespace = {}
    for snippet in snippets(page):
        exec(snippet, namespace)
    assert "fr" in namespace


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    above = set(LAYERS[LAYERS.index(layer) + 1 :])
    for path in (ROOT / "fastreg" / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert not above & set((node.module or "").split(".")), path


def test_each_class_name_is_used_once():
    sources = "\n".join(x.read_text(encoding="utf-8") for x in (ROOT / "fastreg").rglob("*.py"))
    names = re.findall(r"^class (\w+)", sources, re.MULTILINE)
    assert [name for name in set(names) if names.count(name) > 1] == []


def test_estimators_are_shallow():
    def depth(cls):
        ours = [base for base in cls.__bases__ if base.__module__.startswith("fastreg")]
        return 1 + max(map(depth, ours), default=0)

    classes = [getattr(fr, name) for name in fr.__all__ if hasattr(getattr(fr, name), "fit")]
    assert max(depth(cls) for cls in classes if isinstance(cls, type)) <= 4


def test_the_readme_example_runs_from_a_wheel(tmp_path, run_python):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "fastreg", source / "fastreg", ignore=shutil.ignore_patterns("__py*"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    install = [
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        site,
        source,
    ]
    subprocess.run([sys.executable, "-m", *install], check=True)
    output = run_python(snippets(ROOT / "README.md")[0] + "print(fr.__file__)", site)
    assert "rmse" in output
    assert output.endswith(str(site / "fastreg" / "__init__.py"))
    assert (site / "fastreg" / "py.typed").exists()


def test_the_api_page_names_everything_and_links_resolve():
    api = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in fr.__all__ if f"`{name}`" not in api] == []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
