"""A saved model gives a row for each row, and says what it could not match."""

import json
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pipeline.data.dataset import load
from pipeline.data.memory import InMemory
from pipeline.data.model import Model
from pipeline.data.spec import DataSpec
from pipeline.errors import UserError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TRAIN = "city,size,y\nLyon,1,1\nNew York,2,2\nLyon,3,4\n"


def saved(data, weights):
    """A model that fills gaps with 7, after a trip through JSON."""
    model = Model(
        data.encoder, np.array(weights, float), 0.0, np.full(len(weights), 7.0), "identity"
    )
    return Model.from_json(json.loads(json.dumps(model.to_json(), allow_nan=False)))


def predicted(model, table):
    """The predictions and the warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = model.predict(table)["prediction"].tolist()
    return found, [str(warning.message) for warning in caught]


@pytest.mark.parametrize("train", [("True", "False"), ("TRUE", "false"), ("1", "0")])
@pytest.mark.parametrize("new", [("1", "0"), ("1.0", "0.0"), ("true", "FALSE")])
def test_true_and_false_are_one_and_zero(loaded, write, train, new):
    path = write("x,y\n{},5\n{},6\n".format(*new), "new.csv")
    data = loaded("x,y\n{0},1\n{1},2\n{0},4\n".format(*train), test_path=path)
    model = saved(data, [0, 10][-len(data.encoder.features) :])
    assert predicted(model, path) == predicted(model, pd.read_csv(path)) == ([10, 0], [])
    assert model.linear(data.test.X).tolist() == [10, 0]


def test_each_column_counts_what_it_could_not_match(loaded, write):
    new = write("city,size,y\nRome,1,1\nRome,,2\nBern,NA,3\nlyon,4,4\n", "new.csv")
    data = loaded(TRAIN, test_path=new)
    found, lines = predicted(saved(data, [10, 20, 1]), new)
    assert found == [1, 7, 7, 14]
    assert lines == [
        "Column 'city': training did not see 'Rome', 'Bern', so the column adds nothing in 3 rows.",
        "Column 'size': filled 2 missing cells from the training rows.",
    ]
    assert [f"Test file: {line}" for line in lines] == list(data.notes[-2:])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("city,size,z\nLyon,1,0\n,,\nLyon,2,0\nNew York,,\n", [11, 7, 12, 27]),
        ("city,size\n,\nLyon,1\n\nLyon,2\n,\n\n\n", [7, 11, 12, 7]),
        ("city,size\nLyon,1\nLyon,2\nTotal,3\n", [11, 12, 3]),
        ("size,city\n1,Lyon\n2,Lyon\nSource: the census,\n", [11, 12, 7]),
        ("city,size\n,\n", [7]),
        (",\nLyon,1\nLyon,2\n", [7, 11, 12]),
    ],
)
def test_every_row_gets_a_prediction_and_an_empty_line_is_no_row(loaded, write, text, expected):
    found, lines = predicted(saved(loaded(TRAIN), [10, 20, 1]), write(text, "new.csv"))
    assert found == expected and lines


def test_the_command_keeps_its_warnings_out_of_the_csv(run, write, tmp_path):
    def etasweep(*words):
        script = "import sys; from pipeline.cli import main; sys.exit(main())"
        command = [sys.executable, "-c", script, *words, f"output_dir={tmp_path / 'outputs'}"]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    train = write("city,y\n" + "Lyon,10\nOslo,20\nBonn,40\n" * 20)
    run(data=train, target="y")
    done = etasweep("predict", write("city\nRome\nOslo\n", "new.csv"))
    header, _, oslo = done.stdout.splitlines()
    assert header == "prediction" and float(oslo) == pytest.approx(20, abs=0.01)
    line, _sweep = done.stderr.splitlines()
    assert "'city'" in line and "'Rome'" in line and "1 row" in line


def test_in_a_single_column_an_empty_line_is_a_missing_cell(loaded, write):
    model = saved(loaded("x,y\n1,1\n2,2\n3,4\n"), [1])
    assert predicted(model, write("x\n1\n\n3\n", "new.csv"))[0] == [1, 7, 3]


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0], [3, 2, 1, 0]])
def test_integer_column_labels_match_in_any_order(order):
    frame = pd.DataFrame(np.arange(12.0).reshape(3, 4) ** 2)
    expected = (frame[0] + 10 * frame[1] + 100 * frame[2]).tolist()
    for table in frame, frame.to_numpy():
        data = load(DataSpec(source=InMemory(table), target="-1", test_fraction=0))
        assert predicted(saved(data, [1, 10, 100]), frame[order]) == (expected, [])


def test_a_code_that_lost_its_zeros_matches_unless_that_is_ambiguous(loaded, write):
    model = saved(loaded("x,y\n007,1\n1.1,2\n1.10,4\n2,5\n", text=("x",)), [1, 2, 3, 4])
    assert predicted(model, pd.DataFrame({"x": [7, 2]})) == ([1, 4], [])
    found, (line,) = predicted(model, write("x\n1.10\n1.1\n7\n2.0\n02\n", "new.csv"))
    assert found == [3, 2, 1, 4, 0] and "'02'" in line
    with pytest.raises(UserError, match=r"'1\.1', '1\.10' apart"):
        model.predict(pd.DataFrame({"x": [1.1]}))


def test_a_columns_unit_and_decimal_mark_are_saved(write):
    frame = pd.DataFrame({"kg": [f"{i}.5 kg" for i in range(30)], "eur": ["2,5", "1.500"] * 15})
    model = saved(load(DataSpec(source=InMemory(frame, range(30)))), [1, 1])
    assert predicted(model, frame[1:2]) == ([1501.5], [])
    assert predicted(model, write("kg,eur\n3 kg,1.500\n", "new.csv")) == ([1503], [])


def test_a_model_of_the_first_release_matches_levels_by_value(write):
    code = {"name": "c", "kind": "text", "levels": ["1", "1.1", "(missing)"]}
    encoder = {"columns": ["x", code | {"date_order": None, "unit": ""}], "target": "y"}
    encoder |= {"classes": None, "layout": ["x", "c", "y"], "sparse": False}
    content = {"weights": [1, 10, 20, 30], "intercept": 0, "fill": [0] * 4, "logistic": False}
    model = Model.from_json(content | {"encoder": encoder | {"reading": {"missing": []}}})
    assert predicted(model, write("x,c\n1,01\n2,1.10\n3,NA\n")) == ([11, 22, 33], [])


# How a column spells the whole number i, and the value that this means if it is a number.
SPELLINGS = {
    "plain": (lambda i: f"{i / 4}", lambda i: i / 4),
    "unit": (lambda i: f"{i}.5 kg", lambda i: i + 0.5),
    "money": (lambda i: f"${1000 * i:,}.25", lambda i: 1000 * i + 0.25),
    "percent": (lambda i: f"{i}%", lambda i: i / 100),
    "comma": (lambda i: f"{i},5", lambda i: i + 0.5),
    "date": (lambda i: f"{i % 28 + 1:02}/02/1970", lambda i: 31 + i % 28),
    "time": (lambda i: f"{i % 24}:30", lambda i: i % 24 + 0.5),
    "word": (lambda i: ["Oslo", " oslo", "New York"][i % 3], None),
    "truth": (lambda i: str(i % 2 == 0), None),
    "zip": (lambda i: ["01002", "94110", "07030"][i % 3], None),
    "version": (lambda i: ["1.10", "2.0", "3"][i % 3], None),
}
ROWS = 32


@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    kinds=st.lists(st.sampled_from(list(SPELLINGS)), min_size=1, max_size=5),
    numbered=st.booleans(),
    delimiter=st.sampled_from(",;\t"),
    from_file=st.booleans(),
    seed=st.integers(0, 2**16),
)
def test_a_saved_model_predicts_its_own_table_in_any_form(
    write, kinds, numbered, delimiter, from_file, seed
):
    rng = np.random.default_rng(seed)
    names = [j if numbered else f"c{j}" for j in range(len(kinds) + 1)]
    frame, meant = pd.DataFrame(), {}
    for name, kind in zip(names, kinds, strict=False):
        spell, value = SPELLINGS[kind]
        draws = np.where(rng.random(ROWS) < 0.05, -1, rng.permutation(ROWS)).tolist()
        frame[name] = [spell(i) if i >= 0 else None for i in draws]
        if value:
            meant[str(name)] = [value(i) if i >= 0 else np.nan for i in draws]
    frame[names[-1]] = rng.normal(size=ROWS)
    path = write(frame.to_csv(index=False, sep=delimiter))
    text = tuple(str(name) for name, kind in zip(names, kinds, strict=False) if kind == "version")
    origin = {"path": path, "header": True} if from_file else {"source": InMemory(frame)}
    data = load(DataSpec(**origin, target=str(names[-1]), text=text, test_fraction=0))
    for name, values in meant.items():
        assert_allclose(data.train.X[:, data.encoder.features.index(name)], values)

    weights = rng.normal(size=len(data.encoder.features))
    in_memory = Model(data.encoder, weights, 0.0, np.full(len(weights), 7.0), "identity")
    shuffled = frame.iloc[:, rng.permutation(len(names))]
    other = write(shuffled.to_csv(index=False, sep=delimiter), "other.csv")
    parquet = write(shuffled.rename(columns=str).to_parquet(), "other.parquet")
    parsed = pd.read_csv(other, sep=delimiter)
    for table in path, other, parquet, frame, shuffled, frame.iloc[:, ::-1], parsed:
        found, lines = predicted(saved(data, weights), table)
        assert_array_equal(found, in_memory.linear(data.train.X))
        assert len(lines) == np.isnan(data.train.X).any(axis=0).sum()
