"""A label stays the label that was typed, and a declared type is believed."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pipeline.data.dataset import load
from pipeline.data.memory import InMemory
from pipeline.data.reading import streams
from pipeline.data.spec import DataSpec
from pipeline.errors import UserError


def column(*cells):
    return "x,y\n" + "".join(f"{cell},{row}\n" for row, cell in enumerate(cells))


def given(table, y=None, **keys):
    return load(DataSpec(source=InMemory(table, y), test_fraction=0, **keys))


def labels(data):
    """Each row's label, for a table of one text column."""
    assert_array_equal(data.train.X.sum(axis=1), 1)
    return [data.encoder.features[j].removeprefix("x=") for j in data.train.X.argmax(axis=1)]


@pytest.mark.parametrize("delimiter", [",", ";", "\t", " ", ", "])
def test_digits_with_leading_zeros_are_labels_unless_named_as_numbers(loaded, delimiter):
    cells = ["94110", "01002", "94110", "01002", "NA"]
    text = column(*cells).replace(",", delimiter)
    assert labels(loaded(text)) == [*cells[:4], "(missing)"]
    assert any("data.numbers" in note for note in loaded(text).notes)
    assert_array_equal(loaded(text, numbers=("x",)).train.X[:, 0], [94110, 1002] * 2 + [np.nan])


def test_a_leading_zero_counts_however_far_down_it_is(loaded, monkeypatch):
    monkeypatch.setattr(streams, "_HEAD_BYTES", 100)
    assert loaded(column(*["94110"] * 40_000, "01002")).encoder.features == ("x=01002", "x=94110")


def test_zero_itself_and_padded_decimals_are_numbers(loaded):
    assert_array_equal(loaded(column("0", "10", "100")).train.X[:, 0], [0, 10, 100])
    assert_array_equal(loaded(column("05", "01.5", "2.05")).train.X[:, 0], [5, 1.5, 2.05])


@pytest.mark.parametrize(
    "cells", [["1.1", "1.10", "01", "1"], ["9007199254740993", "9007199254740992", "1e3", "1000"]]
)
def test_data_text_keeps_every_spelling_apart(loaded, cells):
    assert labels(loaded(column(*cells), text=("x",))) == cells
    indented = "".join(f",{line}\n" for line in column(*cells).splitlines())
    assert labels(loaded(indented, text=("1",))) == cells


def test_long_integers_in_a_frame_stay_apart():
    codes = [2**53, 2**53 + 1]
    assert labels(given(pd.DataFrame({"x": codes}), [1, 2], text=("x",))) == list(map(str, codes))


def test_data_text_keeps_na_apart_from_blanks_and_the_note_says_so(loaded):
    text = column("EU", "NA", "", "EU", "?")
    assert labels(loaded(text)) == ["EU", "(missing)", "(missing)", "EU", "(missing)"]
    assert any("NA" in note and "data.text" in note for note in loaded(text).notes)
    found = labels(loaded(text, text=("x",), missing=("?",)))
    assert found == ["EU", "NA", "(missing)", "EU", "(missing)"]


@pytest.mark.parametrize("dtype", ["category", "string"])
def test_a_declared_type_is_believed_in_a_frame_and_in_parquet(loaded, dtype):
    frame = pd.DataFrame({"x": pd.Series([30, 4, 30, 4]).astype(dtype), "y": [1, 2, 3, 5]})
    for data in given(frame, target="y"), loaded(frame.to_parquet()):
        assert labels(data) == ["30", "4", "30", "4"]
    assert_array_equal(given(frame, target="y", numbers=("x",)).train.X[:, 0], [30, 4, 30, 4])
    regions = pd.Series(["NA", "EU", None, "NA"], dtype=dtype, name="x")
    assert labels(given(regions, [1, 2, 3, 5])) == ["NA", "EU", "(missing)", "NA"]


def test_a_target_of_two_codes_keeps_their_spelling(loaded):
    assert loaded("x,y\n1,01\n2,02\n3,01\n").encoder.classes == ("01", "02")
    assert loaded("x,y\n1,NA\n2,EU\n3,NA\n", text=("y",)).encoder.classes == ("EU", "NA")


def test_text_that_mostly_occurs_once_is_left_out_and_never_quoted(loaded):
    mail = [f"p{i}@example.com" for i in range(57)] + ["p0@example.com"] * 3
    towns = [f"town {i % 35}" for i in range(60)]  # 10 rows of the 60 hold a label of their own
    text = pd.DataFrame({"mail": mail, "town": towns, "y": range(60)}).to_csv(index=False)
    data = loaded(text)
    assert set(data.encoder.features) == {f"town={town}" for town in towns}
    assert "example" not in str((data.encoder.to_json(), data.notes))
    assert len(loaded(text, text=("mail",)).encoder.features) == 57 + 35


def test_many_different_words_among_numbers_make_labels(loaded):
    words = ["A/5 211", "PC 175", "STON/O2 31", "PP 95", "CA 21", "SC/Paris 21"]
    cells = [*map(str, range(1000, 1030)), *words] * 2
    assert labels(loaded(column(*cells))) == cells
    with pytest.raises(UserError, match="'A/5 211' among numbers"):
        loaded(column(*range(200), *words))
    with pytest.raises(UserError, match="'<1' among numbers"):
        loaded(column(*range(30), *(f"<{limit}" for limit in range(1, 10))))


def test_a_test_file_may_end_its_labels_with_a_full_stop(loaded, write):
    train = "x,y\n1,<=50K\n2,>50K\n3,<=50K\n"
    data = loaded(train, test_path=write("x,y\n1, >50K.\n2, <=50K.\n", "t.csv"))
    assert_array_equal(data.test.y, [1, 0])
    assert any("'>50K.'" in note and "full stop" in note for note in data.notes)


def test_a_target_whose_index_is_in_another_order_is_refused():
    X = pd.DataFrame({"x": [1.0, 2, 3]}, index=["a", "b", "c"])
    y = pd.Series([30, 10, 20], index=["c", "a", "b"])
    with pytest.raises(UserError, match=r"another order.*y\.loc\[X\.index\]"):
        given(X, y)
    assert_array_equal(given(X, y.loc[X.index]).train.y, [10, 20, 30])
    assert_array_equal(given(X, y.reset_index(drop=True)).train.y, [30, 10, 20])


def test_nominal_attributes_of_arff_and_value_labels_of_stata_are_labels(loaded):
    arff = "% a\n@RELATION r\n@attribute x {1,2}\n@attribute y real\n@data\n2,1\n?,2\n1,4\n2,5\n"
    assert labels(loaded(arff)) == ["2", "(missing)", "1", "2"]
    frame = pd.DataFrame({"x": [2, 1, 2], "y": [1, 2, 4]})
    frame.to_stata(file := io.BytesIO(), write_index=False, value_labels={"x": {1: "u", 2: "v"}})
    assert labels(loaded(file.getvalue())) == ["v", "u", "v"]
