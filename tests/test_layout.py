"""A test file mirrors a source file, and all that is public says what it is."""

import ast
import importlib
import inspect
from pathlib import Path

import covsim

SOURCE, TESTS = Path(covsim.__file__).parent, Path(__file__).parent
OF_THE_WHOLE = {"docs", "golden", "host", "layout", "promises"}


def test_each_test_file_has_its_source_file():
    for test in TESTS.rglob("test_*.py"):
        folder, name = test.parent.relative_to(TESTS), test.stem.removeprefix("test_")
        name = name.removeprefix(f"{folder.name[:-1]}_")  # pytest needs each file's name to be its own
        if folder.name != "benchmarks" and name not in OF_THE_WHOLE:
            assert (SOURCE / folder / f"{name}.py").is_file(), test


def test_what_is_public_has_a_docstring_or_inherits_one():
    lacking = []
    for file in sorted(SOURCE.rglob("[!_]*.py")):
        module = importlib.import_module(".".join(file.relative_to(SOURCE.parent).with_suffix("").parts))
        for node in ast.parse(file.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
                lacking += [] if ast.get_docstring(node) else [f"{file.name}: {node.name}"]
                for inner in node.body if isinstance(node, ast.ClassDef) else ():
                    if isinstance(inner, ast.FunctionDef) and not inner.name.startswith("_"):
                        owners = getattr(module, node.name).__mro__
                        if not any(inspect.getdoc(vars(one)[inner.name]) for one in owners if inner.name in vars(one)):
                            lacking.append(f"{file.name}: {node.name}.{inner.name}")
    assert not lacking, "\n".join(lacking)
