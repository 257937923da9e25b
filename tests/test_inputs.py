"""Data as users hold it."""

import array
import pickle
from decimal import Decimal
from fractions import Fraction

import finetti as ft
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_array_equal
from scipy import stats

CLEAN = np.array([0.0, 1, 1, 0, 1, 1, 1])
WHOLE = [int(value) for value in CLEAN]
RULES = {
    "bootstrap": ft.BayesianBootstrap,
    "dirichlet": lambda: ft.DirichletProcess(1, stats.norm()),
    "polya": lambda: ft.PolyaUrn([1, 2]),
    "reinforced": lambda: ft.ReinforcedUrn([1, 2], [[2, 1], [0, 3]]),
    "conjugate": lambda: ft.GammaPoisson(1, 2),
}
every_rule = pytest.mark.parametrize("make", RULES.values(), ids=RULES)


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


COLUMNS = {
    "list": WHOLE,
    "tuple": tuple(WHOLE),
    "decimals": [Decimal(value) for value in WHOLE],
    "mixed numbers": [0, True, 1.0, np.int8(0), Fraction(1), np.True_, np.float32(1)],
    "array module": array.array("i", WHOLE),
    **{name: CLEAN.astype(name) for name in ["int64", "uint8", "bool", "float32", ">f8", "object"]},
    "strided": np.repeat(CLEAN, 2)[::2],
    "reversed": CLEAN[::-1].copy()[::-1],
    "read-only": read_only(CLEAN),
    "nothing masked": np.ma.array(CLEAN),
    "one column": CLEAN[:, None],
    "pandas frame": pd.DataFrame({"x": CLEAN}),
    "pandas index": pd.Index(WHOLE),
    "pandas extension array": pd.array(WHOLE, dtype="Int64"),
    **{
        f"pandas {name}": pd.Series(WHOLE, index=list("gfedcba")).astype(name)
        for name in [
            "float64",
            "Int64",
            "Float32",
            "boolean",
            "category",
            "object",
            "int64[pyarrow]",
            "Sparse[int]",
        ]
    },
    "polars": pl.Series("x", WHOLE),
    "polars boolean": pl.Series(CLEAN == 1),
    "polars decimal": pl.Series(WHOLE).cast(pl.Decimal(5, 2)),
    "polars categorical": pl.Series(WHOLE).cast(pl.String).cast(pl.Categorical),
    "polars frame": pl.DataFrame({"x": CLEAN}),
    "arrow": pa.chunked_array([WHOLE]),
}


def draws(rule, target=None):
    return rule.posterior(target or ft.Mean(), draws=20, horizon=9, rng=0).draws


@every_rule
@pytest.mark.parametrize("data", COLUMNS.values(), ids=COLUMNS)
def test_any_column_gives_the_result_of_the_clean_array(make, data):
    assert_array_equal(draws(make().fit(data)), draws(make().fit(CLEAN)))


@every_rule
def test_ranges_and_single_numbers(make):
    assert_array_equal(draws(make().fit(range(2)).partial_fit(1)), draws(make().fit([0.0, 1, 1])))


ROWS = np.array([[1.0, 20], [3, 50], [2, 10]])
TABLES = {
    "lists": ROWS.tolist(),
    "fortran": read_only(np.asfortranarray(ROWS)),
    "dict": {"a": ROWS[:, 0], "b": [20, 50, 10]},
    "records": np.rec.fromarrays(ROWS.T, names="a,b"),
    "pandas": pd.DataFrame(ROWS, columns=["a", "b"]).astype({"a": "Int64", "b": "category"}),
    "pandas without names": pd.DataFrame(ROWS),
    "polars": pl.DataFrame({"a": [1, 3, 2], "b": ROWS[:, 1]}),
    "arrow": pa.table({"a": [1, 3, 2], "b": ROWS[:, 1]}),
}


@pytest.mark.parametrize("data", TABLES.values(), ids=TABLES)
def test_any_table_gives_the_result_of_the_clean_array(data):
    assert_array_equal(*(draws(ft.BayesianBootstrap().fit(each)) for each in (data, ROWS)))


MISSING = {
    "nan": [1, 0, np.nan, np.nan],
    "infinity": np.array([1, 0, np.inf, -np.inf]),
    "none": [1, 0, None, None],
    "NA in a list": [1, 0, pd.NA, pd.NA],
    "masked": np.ma.array([1, 0, 1, 1], mask=[0, 0, 1, 1]),
    "pandas integers": pd.Series([1, 0, None, None], dtype="Int64"),
    "pandas booleans": pd.Series([True, False, None, None], dtype="boolean"),
    "pandas categories": pd.Series([1, 0, None, None], dtype="category"),
    "polars": pl.Series([1, 0, None, None]),
    "polars booleans": pl.Series([True, False, None, None]),
}


@every_rule
@pytest.mark.parametrize("data", MISSING.values(), ids=MISSING)
def test_missing_values_are_counted_and_placed(make, data):
    with pytest.raises(
        ValueError, match="x has 2 missing or infinite values, the first at position 2"
    ):
        make().fit(data)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (pd.DataFrame({"a": [1, 2], "b": [1, None]}), ValueError, "position 1 of column 'b'"),
        (pd.DataFrame({"a": [1], "b": ["<x>"]}), TypeError, "column 'b' of x.*'<x>'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "unique column names"),
        ([1, 2, "3"], TypeError, "position 2 has the str '3'"),
        ([1 + 2j], TypeError, "complex"),
        (pd.to_datetime(["2020-01-01"]), TypeError, "times"),
        ([[1, 2], [3]], ValueError, "rows of one length"),
        (np.ones((2, 2, 2)), ValueError, "a column or a table"),
        ({1, 2}, TypeError, "set"),
        (iter([1, 2]), TypeError, "iterator"),
        ({1.5: 3, 2.5: 4}, ValueError, "counts="),
        ([10**400], ValueError, "too large"),
    ],
)
def test_other_things_say_why_they_are_not_data(data, error, message):
    with pytest.raises(error, match=message):
        ft.BayesianBootstrap().fit(data)


@pytest.mark.parametrize("library", [pd, pl])
def test_columns_are_matched_by_name(library):
    first = library.DataFrame({"a": [1, 3], "b": [20, 50]})
    rule = ft.BayesianBootstrap().fit(first).partial_fit(library.DataFrame({"b": [10], "a": [2]}))
    assert_array_equal(draws(rule), draws(ft.BayesianBootstrap().fit(ROWS)))
    assert rule.posterior(ft.Mean()).labels == {"column": ("a", "b")}
    with pytest.raises(ValueError, match="must be labelled 'a', 'b', got 'a', 'c'"):
        rule.partial_fit(library.DataFrame({"a": [1], "c": [2]}))


def test_the_rule_and_the_user_do_not_share_memory():
    x = np.array([3.0, 1, 2])
    rule = ft.BayesianBootstrap().fit(x)
    before = draws(ft.BayesianBootstrap().fit(x))
    assert_array_equal(x, [3, 1, 2])
    x[:] = 0
    assert_array_equal(draws(rule), before)


FITTED = ft.BayesianBootstrap().fit([1, 2, 3])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: FITTED.partial_fit([1, 2], counts=[1, -1]),
            ValueError,
            "counts must not be negative",
        ),
        (lambda: FITTED.partial_fit([1, 2], counts=[1, 0.5]), ValueError, "counts must be whole"),
        (lambda: FITTED.partial_fit([1, 2], counts=[1]), ValueError, "counts must have one entry"),
        (lambda: FITTED.posterior().interval(95), ValueError, r"level.*write 0\.95"),
        (lambda: FITTED.posterior().band(0), ValueError, "level"),
        (lambda: FITTED.posterior(draws=0), ValueError, "draws must be a whole number, at least 1"),
        (lambda: FITTED.posterior(draws="9"), TypeError, "draws must be a number"),
        (lambda: FITTED.posterior(horizon=2.5), ValueError, "horizon"),
        (lambda: FITTED.posterior(horizon=np.inf), ValueError, "horizon"),
        (lambda: FITTED.posterior(method="mcmc"), ValueError, "method must be one of"),
        (lambda: FITTED.posterior(method="simulate"), ValueError, "needs horizon="),
        (lambda: FITTED.posterior(method="gaussian", horizon=3), ValueError, "infinite limit"),
        (lambda: FITTED.posterior(future_only=True), ValueError, "needs horizon="),
        (lambda: FITTED.posterior(threads=0), ValueError, "threads"),
        (lambda: FITTED.posterior(rng=-1), ValueError, "rng must be"),
        (lambda: FITTED.posterior(rng="seed"), TypeError, "rng must be"),
        (lambda: FITTED.posterior(np.mean), TypeError, r"Statistic\(...\)"),
        (lambda: FITTED.posterior(ft.Mean), TypeError, r"Mean\(...\)"),
        (lambda: FITTED.simulate(-1), ValueError, "steps"),
        (lambda: ft.Quantile(99), ValueError, r"q must.*write 0\.99"),
        (lambda: ft.Cdf([]), ValueError, "grid"),
        (lambda: ft.Cdf([0, np.nan]), ValueError, "grid has 1 missing"),
        (lambda: FITTED.posterior(ft.Mean(), draws=10**12), MemoryError, r"7,450\.6 GiB"),
        (lambda: FITTED.posterior(ft.Statistic(np.dot), draws=10**12), MemoryError, "GiB"),
        (lambda: ft.GammaPoisson(1, 1).posterior(draws=10**12), MemoryError, "GiB"),
        (lambda: ft.PolyaUrn(np.ones(10**6)).posterior(), MemoryError, r"Mean\(\)"),
        (lambda: FITTED.simulate(10**6, paths=10**6), MemoryError, "GiB"),
    ],
)
def test_bad_arguments_are_named_in_errors_that_pickle(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert pickle.loads(pickle.dumps(caught.value)).args == caught.value.args


@given(
    st.sampled_from(list(RULES.values())),
    st.lists(st.floats() | st.integers(0, 1), max_size=6),
    st.sampled_from([None, ft.Mean(), ft.Variance(), ft.Quantile([0.01, 0.5]), ft.Cdf([0, 1e300])]),
    st.sampled_from(
        [{}, {"horizon": 3}, {"horizon": 3, "method": "simulate"}, {"method": "gaussian"}]
    ),
)
def test_any_floats_give_an_error_or_an_answer_without_nan(make, x, target, options):
    try:
        post = make().fit(x).posterior(target, draws=10, rng=0, **options)
    except ValueError:
        return
    assert not np.isnan([post.draws.min(axis=0), *post.interval(), *post.band()]).any()
