"""Every released format opens, and says what it said when it was written."""

import gzip
import io
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg._storage.format import FORMAT

from . import formulas
from .objects import answers, make, table


def fixture(number, kind="format"):
    path = Path(__file__).with_name(f"{kind}-{number}.pickle.gz")
    return pickle.loads(gzip.decompress(path.read_bytes()))


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_stored_objects_open(number):
    for name, (stored, expected) in fixture(number).items():
        for now, then in zip(answers(pickle.loads(stored)), expected, strict=True):
            assert_allclose(now, then, rtol=1e-8, atol=1e-10, err_msg=name)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_stored_fits_go_on(number):
    stored, (X, y) = fixture(number), table()
    more = X.assign(g=X.g.replace("u", "x"))
    moments = pickle.loads(stored["Moments with levels"][0]).update(more, y)
    whole = fr.LinearRegression().fit(X.iloc[[*range(90)] * 2].assign(g=[*X.g, *more.g]), [*y, *y])
    assert_allclose(fr.LinearRegression().fit_moments(moments).coef_, whole.coef_, 1e-11, 1e-14)
    for name in ("Ridge", "Lasso", "BayesianRidge", "PolynomialRegression", "SGDRegressor"):
        model = pickle.loads(stored[name][0])
        assert np.isfinite(model.partial_fit(X, y).coef_).all()
        assert model.fit(X[["a", "b"]], y).n_features_in_ == 2


@pytest.mark.parametrize("number", range(2, FORMAT + 1))
def test_stored_formulas_keep_what_they_learnt_and_meant(number):
    for stored, expected in fixture(number, "formulas"):
        model = pickle.loads(stored)
        for own in (model, pickle.loads(pickle.dumps(model))):
            for now, then in zip(formulas.answers(own), expected, strict=True):
                assert now == pytest.approx(then, rel=1e-9), model.formula


def layout(state):
    """The names in a stored state, by the record that has them."""
    if isinstance(state, list | tuple):
        return set().union(*map(layout, state))
    if not isinstance(state, dict) or not {"record", "format"} & state.keys():
        return set()
    return {(state.get("record"), name) for name in state} | layout(list(state.values()))


class States(pickle.Unpickler):
    def find_class(self, module, name):
        if module != "fastreg":
            return super().find_class(module, name)
        return type(name, (), {})


def test_the_layout_is_that_of_the_current_fixture():
    """So no attribute or field can be added or renamed without a new format."""
    released = fixture(FORMAT)
    for name, stored in make().items():
        answers(stored)  # which must leave nothing in it
        then = vars(States(io.BytesIO(released[name][0])).load())
        assert layout(stored.__getstate__()) == layout(then), name


def test_pickles_name_only_public_classes():
    for name, stored in make().items():
        words = [x for _, x, _ in pickletools.genops(pickle.dumps(stored)) if isinstance(x, str)]
        assert not [word for word in words if word.startswith(("fastreg.", "formulaic"))], name
