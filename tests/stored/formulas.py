"""Models whose formulas learnt something. `python -m tests.stored.formulas` writes a fixture."""

import decimal
import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import fastreg as fr
from fastreg._storage.format import FORMAT

FORMULAS = [
    "scale(y) ~ center(scale(a) * center(b) ** 2) + bs(b, df=4) + poly(a, 2)",
    "log(y) ~ I((a - a.mean()) / (a.max() - a.min())) + cr(log(b), df=3, constraints='center')",
    "y ~ exp10(center(a)) + hashed(g, levels=7)",
    "y ~ I(zoned - zoned.min()) + day",
    "y ~ I((a > 0) + (b > 5)) + C(price)",
    "y ~ C(day) + C(span)",
    "y ~ C(fine) + bs(a, knots=np.quantile(a, [0.3, 0.6]))",
    "y ~ C(zoned.dt.floor('40D')) + g:a",
]


def table():
    k = np.arange(90)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(k % 4 * 30, "D")
    columns = {
        "a": np.sin(k),
        "b": 1.0 + k * 7 % 11,
        "g": np.take(list("uvw"), k % 3),
        "price": [decimal.Decimal(x) for x in np.take(["1.50", "2.00"], k % 2)],
        "day": days.astype("datetime64[us]"),
        "fine": days.astype("datetime64[ns]"),
        "zoned": pd.date_range("2024-01-01", periods=90, tz="Asia/Tokyo"),
        "span": pd.to_timedelta(k % 5 * 11, "h").astype("timedelta64[us]"),
    }
    return pd.DataFrame(columns).assign(y=np.exp(np.sin(k) + np.cos(k * k)))


def answers(model):
    rows = table()[50:70]
    return [getattr(model, "decision_function", model.predict)(rows), model.score(rows)]


if __name__ == "__main__":
    models = [fr.Ridge(formula=formula).fit(table()) for formula in FORMULAS]
    weighted = fr.LogisticRegression(formula="np.where(y > 1, 'record', 'other') ~ a")
    models.append(weighted.set_params(class_weight={"record": 2, "other": 1}).fit(table()))
    fixture = [(pickle.dumps(model), answers(model)) for model in models]
    path = Path(__file__).with_name(f"formulas-{FORMAT}.pickle.gz")
    path.write_bytes(gzip.compress(pickle.dumps(fixture), mtime=0))
