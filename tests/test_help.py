"""`help()` explains every parameter and attribute, and its examples are true."""

import dataclasses
import doctest
import inspect
import operator

import pytest
from matplotlib import pyplot

import fastreg as fr
from bench.entries import ENTRIES, rows_for
from fastreg._docstrings import entries, sections

WITHOUT_EXAMPLES = (fr.plot, fr.precompile, fr.Status)
PUBLIC = {
    name: member
    for name in fr.__all__
    if (member := getattr(fr, name)) not in WITHOUT_EXAMPLES
    and not (inspect.isclass(member) and issubclass(member, Exception))
}


def explained(owner, heading):
    found = entries(sections(owner.__doc__).get(heading, ""))
    return {name for name, entry in found.items() if entry.kind and entry.text.strip()}


def callables():
    yield from ((f"plot.{name}", getattr(fr.plot, name)) for name in fr.plot.__all__)
    for name, member in PUBLIC.items():
        if not dataclasses.is_dataclass(member):
            yield name, member
        for own, method in inspect.getmembers(member, inspect.isfunction):
            if own[0] != "_" and method.__module__.startswith("fastreg"):
                yield f"{name}.{own}", method


@pytest.mark.parametrize(("name", "function"), dict(callables()).items())
def test_every_parameter_has_an_entry(name, function):
    parameters = set(inspect.signature(function).parameters) - {"self"}
    assert parameters == explained(function, "Parameters")


@pytest.mark.parametrize("name", [x for x in PUBLIC if dataclasses.is_dataclass(PUBLIC[x])])
def test_every_field_of_a_result_has_an_entry(name):
    fields = {field.name for field in dataclasses.fields(PUBLIC[name]) if field.name[0] != "_"}
    assert fields <= explained(PUBLIC[name], "Attributes")


@pytest.mark.parametrize("name", [x for x in ENTRIES if hasattr(PUBLIC.get(x), "fit")])
def test_every_fitted_attribute_has_an_entry(name):
    model = ENTRIES[name].run(*rows_for(ENTRIES[name]))
    fitted = {own for own in vars(model) if own.endswith("_")}
    assert "coef_" in fitted and fitted <= explained(type(model), "Attributes")


@pytest.mark.parametrize("name", [*PUBLIC, *(f"plot.{name}" for name in fr.plot.__all__)])
def test_examples(name):
    source = sections(operator.attrgetter(name)(fr).__doc__)["Examples"]
    example = doctest.DocTestParser().get_doctest(source, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    pyplot.close("all")
    assert attempted and not failed
