"""Labels in full-width letters and half-width kana, here as escapes."""

import unicodedata

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from pipeline.data.model import Model
from pipeline.data.translation import pipeline_of


def wide(text):
    return "".join(chr(ord(letter) + 0xFEE0) for letter in text)


GAS, HALF_WIDTH_GAS = "ガス", "\uff76\uff9e\uff7d"


def model_of(data):
    d = len(data.encoder.features)
    return Model(data.encoder, 1.0 + np.arange(d), 0.0, np.zeros(d), "identity")


def test_width_does_not_count_in_a_label_a_group_or_a_class(loaded):
    labels = ["AB", "AB", wide("ab"), GAS, GAS, HALF_WIDTH_GAS, "m2", "m²", "NA", wide("NA")]
    rows = pd.DataFrame({"c": labels, "g": ["p", wide("P"), "q", "r", "s"] * 2})
    rows["y"] = ["yes", wide("yes"), "yes", "no", "no"] * 2
    data = loaded(rows.to_csv(index=False), group="g", positive=wide("no"))
    assert data.encoder.features == ("c=AB", "c=m2", "c=m²", f"c={GAS}", "c=(missing)")
    assert list(data.train.X.argmax(axis=1)) == [0, 0, 0, 3, 3, 3, 1, 2, 4, 4]
    assert list(data.train.ties.values) == [0, 0, 1, 2, 3] * 2
    assert list(data.train.y) == [0, 0, 0, 1, 1] * 2


def test_the_exported_pipeline_reads_such_labels_as_predict_does(loaded):
    model = model_of(loaded(f"c,y\nAB,1\nAB,2\ncafé,3\n{HALF_WIDTH_GAS},4\n,5\n"))
    new = [wide("ab"), unicodedata.normalize("NFD", "café"), GAS, wide("NA"), "A\u200bB"]
    for predict in (lambda rows: model.mean(rows)[0], pipeline_of(model).predict):
        assert_allclose(predict(pd.DataFrame({"c": new})), [1, 2, 3, 4, 1])


def test_a_model_that_was_stored_with_both_widths_keeps_them_apart(loaded):
    stored = model_of(loaded("c,y\nA,1\nA,2\nB,3\nC,4\n")).to_json()
    stored["encoder"]["columns"] = [
        {"name": "c", "kind": "text", "levels": ["A", "B", wide("A")], "as_typed": True}
    ]
    model, new = Model.from_json(stored), pd.DataFrame({"c": ["A", wide("A"), wide("B")]})
    assert_array_equal(model.mean(new)[0], [1, 3, 0])
    assert_array_equal(pipeline_of(model).predict(new), [1, 3, 0])
