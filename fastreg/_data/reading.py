"""From the user's arguments to a `Dataset`, checked against each other."""

import math
import numbers
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._machine import by_pieces
from .._typing import Array
from .arguments import Arguments, listed
from .cells import have_all_levels, tally
from .classes import holds_labels, split_labels, with_classes
from .columns import Columns
from .dataset import Dataset, Gaps, Schema, count_weighted
from .encoding import Encoder
from .finite import complete_rows, describe_fault, gap_counts, require_finite
from .formulas import sides
from .formulas.parsing import needed_columns, parse
from .inputs import read_input
from .labels import LabelColumns
from .quality import warn_of_unseen
from .recipe import Recipe
from .records import framed, is_records
from .table import Table


def read_dataset(
    given: Arguments, recipe: Recipe = Recipe(), like: tuple[Any, ...] | None = None
) -> Dataset:
    """Check all that needs no pass over X; the kernels find NaN and infinity as they go.

    `like` begins with any columns of X and of y to match.
    """
    like_x, like_y = like[:2] if like else (None, None)
    given = given.resolved()
    recipe = recipe._replace(reserved=given.reserved) if given.reserved else recipe
    data = _with_cells(_read_roles(given, recipe, like_x, like_y), recipe)
    while data.is_stale:
        assert data.weights is not None
        recipe = recipe._replace(counted=data.weights > 0)
        again = _read_roles(given._replace(sample_weight=data.weights), recipe, like_x, like_y)
        data = _with_cells(again.replaced(gaps=data.gaps + again.gaps), recipe)
    return data


def _with_cells(data: Dataset, recipe: Recipe) -> Dataset:
    """The rows of a fit tell how much weight each level has."""
    columns = data.schema.x.encoded
    if data.X.encoder is None or not columns.categories or recipe.unseen is not None:
        return data
    cells = tally(columns, data.X.encoder.codes, data.weights, data.threads)
    data = data.replaced(schema=data.schema._replace(cells=cells))
    if data.is_stale and not columns.has_learnt_code and have_all_levels(cells, columns):
        return data.replaced(learnt_from=None)
    return data


def _read_roles(
    given: Arguments, recipe: Recipe, like_x: Columns | None, like_y: Columns | None
) -> Dataset:
    X, y, sample_weight = given[:3]
    formula = like_x.encoded.formula if like_x else recipe.formula
    encoder = None
    if formula is not None:
        encoder = Encoder(X, recipe, like_x and like_x.encoded)
        if (like_x is None or recipe.extends) and sample_weight is not None:
            counted = read_weights(sample_weight, len(encoder.columns), recipe.missing) > 0
            partly = counted.any() and not counted.all()
            encoder.recipe = recipe = recipe._replace(counted=counted if partly else None)
        y = sides.response(formula, encoder, y)
    if y is None:
        raise ValueError(f"{recipe.owner} requires y to be passed, but the target y is None.")
    features, x_columns = read_input(X, "X", like_x, recipe, encoder)
    classifies = recipe.classifies or (recipe.takes_labels and holds_labels(y))
    y, labels = split_labels(y, recipe.threads) if classifies else (y, None)
    targets, y_columns = read_input(y, "y", None if labels else like_y, Recipe(recipe.owner))
    n = features.n_rows
    _require_length(targets, "y", n)
    weights = None
    if sample_weight is not None:
        weights = read_weights(sample_weight, n, recipe.missing, recipe.threads)
    given.require_same_order()
    count = n if weights is None else count_weighted(weights, recipe.threads)
    data = Dataset(features, targets, Schema(x_columns, y_columns), weights, count, recipe.threads)
    if x_columns is not like_x and (x_columns.encoded.categories or x_columns.has_learnt_code):
        data = data.replaced(learnt_from=n if recipe.counted is None else int(recipe.counted.sum()))
    if recipe.missing == "drop":
        data = _complete(data, "X", features, x_columns)
        if recipe.whole_y or targets.width == 1:
            data = _complete(data, "y", targets, y_columns)
    if found := read_offset(given.offset, formula, encoder, recipe, n):
        data = _complete(data, "offset", *found) if recipe.missing == "drop" else data
        require_finite(found[0], "offset", found[1], data.threads, data.weights)
        schema = data.schema._replace(
            has_offset=not _is_nothing(given.offset), offset_columns=given.offset_columns
        )
        data = data.replaced(offset=found[0], schema=schema)
    if given.clusters is not None:
        data = _with_clusters(
            data, LabelColumns(given.clusters, "clusters", n, data.threads), recipe.missing
        )
    return with_classes(data, labels, recipe.class_weight) if classifies else data


def _complete(data: Dataset, argument: str, table: Table, columns: Columns) -> Dataset:
    complete = complete_rows(table, data.threads)
    if complete.all():
        return data
    lost = ~complete if data.weights is None else ~complete & (data.weights > 0)
    gaps = Gaps(int(np.count_nonzero(lost)), gap_counts(table, argument, columns, lost))
    return data.without(lost).replaced(gaps=data.gaps + gaps)


def _with_clusters(data: Dataset, clusters: LabelColumns, missing: str) -> Dataset:
    if not 1 <= len(clusters) <= 2:
        raise ValueError(
            "clusters must have one column of labels or two for two-way clusters, but has "
            f"{len(clusters)}."
        )
    if (absent := clusters.missing) is not None:
        absent = absent if data.weights is None else absent & (data.weights > 0)
        if absent.any() and missing != "drop":
            raise ValueError(
                f"clusters has no label in row {int(absent.argmax())}. "
                'Fill it in, or set missing="drop".'
            )
        data = data.without(absent)
    return data.replaced(clusters=clusters)


def read_offset(
    offset: Any, formula: str | None, encoder: Encoder | None, recipe: Recipe, n: int
) -> tuple[Table, Columns] | None:
    """The sum of `offset` and of those in the formula, if there is any."""
    if offset is not None and not recipe.takes_offset:
        raise ValueError(f"{recipe.owner} takes no offset. Subtract it from y.")
    found = None
    if not _is_nothing(offset):
        is_number = isinstance(offset, numbers.Real)
        found = read_input(np.full(n, float(offset)) if is_number else offset, "offset")
        _require_length(found[0], "offset", n)
    if encoder is not None and formula is not None and parse(formula).offsets:
        total = sides.offset(formula, encoder)
        total = total if found is None else total + found[0].read(0, n)[0].T
        found = Table([total], n), Columns(total.shape[1], flat=total.shape[1] == 1)
    return found


def for_new_rows(given: Arguments, schema: Schema) -> Arguments:
    """An offset that the fit took by name is in the new frame too."""
    if given.offset is None:
        given = given._replace(offset=schema.offset_columns)
    _require_offset(schema, given.offset)
    names = schema.x.given.names
    if is_records(given.X) and names:
        formula = schema.x.encoded.formula
        named = [name for own in given.named.values() for name in listed(own)]
        wanted = names if formula is None else needed_columns(formula, names, named)
        given = given._replace(X=framed(given.X, {*wanted, *named}))
    elif nw.dependencies.is_pandas_series(given.X) and names and names[0] in given.X.index:
        given = given._replace(X=framed(given.X.to_dict(), names))  # one row of a frame
    return given.resolved()


def read_scored_rows(given: Arguments, schema: Schema, recipe: Recipe, scores: int) -> Dataset:
    """New rows with their y. Those that would be predicted as NaN do not count."""
    given = for_new_rows(given, schema)
    like = schema.x, None if schema.repeats_y else schema.y
    data = read_dataset(given, recipe._replace(cells=schema.cells), like)
    require_offsets(data.n_offsets, 1 if schema.repeats_y else scores, given.offset)
    if schema.repeats_y:
        Columns(1).positions_in(data.schema.y, "y", recipe.owner)
        data = data.with_repeated_y(schema.y)
    if recipe.unseen == "average":
        warn_of_unseen(data.X, data.weights)
    elif len(data.X.unseen_rows):
        data = data.without(data.X.unseen_rows)
    data.require_rows()
    return data


def read_new_rows(
    given: Arguments, schema: Schema, recipe: Recipe, scores: int
) -> tuple[Table, Array | None]:
    """X for predictions, which may still hold NaN, and any offsets of so many `scores`."""
    table, offsets = read_design(for_new_rows(given, schema), schema, recipe, scores)
    if recipe.unseen == "average":
        warn_of_unseen(table)
    return table, offsets


def read_design(
    given: Arguments, schema: Schema, recipe: Recipe, scores: int
) -> tuple[Table, Array | None]:
    """`read_new_rows` without its warning, for arguments that are `for_new_rows`."""
    recipe = recipe._replace(cells=schema.cells, reserved=given.reserved)
    formula = schema.x.encoded.formula
    encoder = None if formula is None else Encoder(given.X, recipe, schema.x.encoded)
    table = read_input(given.X, "X", schema.x, recipe, encoder)[0]
    found = read_offset(given.offset, formula, encoder, recipe, table.n_rows)
    if found is None:
        return table, None
    given.require_same_order()
    require_offsets(found[0].width, 1 if schema.repeats_y else scores, given.offset)
    require_finite(found[0], "offset", found[1], recipe.threads, None, recipe.missing == "drop")
    return table, found[0].read(0, table.n_rows)[0].T


def _is_nothing(offset: Any) -> bool:
    return offset is None or (isinstance(offset, numbers.Real) and offset == 0)


def _require_offset(schema: Schema, offset: Any) -> None:
    if schema.has_offset and offset is None:
        raise ValueError(
            "The fit had an offset, so these rows need one too. Pass offset=..., or offset=0 for "
            "an exposure of one. A column that fit takes by name, or offset(log(exposure)) in a "
            "formula, travels with the frame, through cross-validation too."
        )


def require_offsets(width: int, scores: int, offset: Any = None) -> None:
    """A number as the `offset` serves all scores."""
    if width not in (0, scores) and not (width == 1 and isinstance(offset, numbers.Real)):
        raise ValueError(
            f"offset must have one column for each of the model's {scores} scores, but has {width}."
        )


def _require_length(table: Table, argument: str, n: int) -> None:
    if table.n_rows != n:
        raise ValueError(
            f"X has {n:,} rows but {argument} has {table.n_rows:,}: inconsistent numbers of "
            "samples. They must have the same length."
        )


def noise_scale(X: Any, sample_weight: Any, n: int) -> Any:
    """The standard deviation of each new observation, in units of sigma."""
    if sample_weight is None:
        return 1.0
    with np.errstate(divide="ignore"):
        weights = Arguments(X, sample_weight=sample_weight).resolved().sample_weight
        return read_weights(weights, n, "raise")[:, None] ** -0.5


def read_weights(sample_weight: Any, n: int, missing: str, threads: int = 1) -> Array:
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(n, float(sample_weight))
    table, columns = read_input(sample_weight, "sample_weight")
    if not columns.flat:
        raise ValueError("sample_weight must have one dimension, with one weight for each row.")
    _require_length(table, "sample_weight", n)
    part = table.parts[0]
    if isinstance(part, np.ndarray) and part.ndim == 2:
        weights = np.ascontiguousarray(part[:, 0], np.float64)
    else:
        weights = table.read(0, n)[0, 0]

    def are_sound(own: slice) -> bool:
        return bool(weights[own].min() >= 0 and weights[own].max() < math.inf)

    if n and not all(by_pieces(are_sound, n, threads)):
        if missing == "drop":
            weights = np.where(np.isnan(weights), 0.0, weights)
        for row in np.flatnonzero(~(weights >= 0) | np.isinf(weights))[:1]:
            problem = "a negative value" if weights[row] < 0 else describe_fault(weights[row])
            raise ValueError(
                f"sample_weight contains {problem} in row {row}. "
                "Weights must be finite and not negative."
            )
    return weights
