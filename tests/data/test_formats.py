"""One table, saved in many ways, always gives the same numbers."""

import bz2
import datetime as dt
import gzip
import io
import lzma

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from pipeline.data import limits
from pipeline.data.dataset import load
from pipeline.data.reading import delimited, streams
from pipeline.data.spec import DataSpec
from pipeline.errors import UserError

CLEAN = "pièces,city,y\n1200.5,Zürich,10\n-2.25,Lyon,20.5\n,Zürich,30\n4,Lyon,45\n"
FEATURES = ("pièces", "city=Lyon", "city=Zürich")
X = [[1200.5, 0, 1], [-2.25, 1, 0], [np.nan, 0, 1], [4, 1, 0]]
Y = [10, 20.5, 30, 45]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
MARKED = CLEAN.replace("\n,", "\n?,")
FRAME = pd.read_csv(io.StringIO(CLEAN))


def workbook(hidden=(), note_at=None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
    if note_at:
        sheet[note_at] = "a note"
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def stata(version):
    FRAME.to_stata(buffer := io.BytesIO(), write_index=False, version=version)
    return buffer.getvalue()


ROWS = [list(FRAME), *FRAME.astype(object).fillna("#N/A").to_numpy().tolist()]
SAVED = {
    "clean": CLEAN,
    **{e: CLEAN.encode(e) for e in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": MARKED.replace(",", " "),
    "aligned": "".join(f"  {line.replace(',', '    ')} \n" for line in MARKED.splitlines()),
    "numpy header": "# " + MARKED.replace(",", " "),
    "aligned with decimal commas": MARKED.replace(",", "  ").replace(".", ","),
    "decimal commas": GERMAN,
    "thousands with points": GERMAN.replace("1200", "1.200"),
    "thousands with spaces": GERMAN.replace("1200", "1\u202f200"),
    "thousands with commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "declared delimiter": "sep=;\n" + GERMAN,
    "padded": CLEAN.replace(",", " , "),
    "quoted": FRAME.to_csv(index=False, quoting=1),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "title": "Sales, 2024\n\n" + CLEAN,
    "title and details": "Sales,,\nYear,2024,\n" + CLEAN,
    "totals and source": CLEAN + "1202.25,Total,105.5\n\nSource: the land registry\n",
    "pandas index": FRAME.to_csv(),
    "R row names": FRAME.rename(index="r{}".format).to_csv(index_label=False),
    **{f"missing {m}": MARKED.replace("?", m) for m in ("?", "NA", " n/a ", "#N/A", "-", "NULL")},
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(GERMAN.encode()),
    "bzip2 at level 1": bz2.compress(CLEAN.encode(), 1),
    "stata": stata(118),
    "excel with a hidden sheet": workbook(hidden=["old"], old=ROWS + ROWS[1:], data=ROWS),
    "xz": lzma.compress(CLEAN.encode("utf-8-sig")),
    "parquet": FRAME.to_parquet(),
    "parquet with index": FRAME.set_axis([7, 3, 9, 1]).astype({"city": "category"}).to_parquet(),
    "excel": workbook(data=ROWS),
    "excel with title": workbook(data=[["Sales"], [], *([None, *row] for row in ROWS)]),
    "excel with notes": workbook(notes=[["read", "me", "first"]] * 9, data=ROWS),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_clean_table(loaded, form):
    data = loaded(SAVED[form])
    assert data.encoder.features == FEATURES
    assert_array_equal(data.train.X, X)
    assert_array_equal(data.train.y, Y)
    assert data.fingerprint == loaded(CLEAN).fingerprint


@pytest.mark.parametrize("names", ["año,niño", "Fläche m²,Größe", "°C,µg/m³", "preço €,região"])
def test_western_european_names_survive_among_many_numbers(loaded, names):
    text = f"{names},y\n" + "".join(f"{i % 7}.5,{i % 11},{i}\n" for i in range(500))
    for encoding in ("cp1252", "utf-8"):
        assert loaded(text.encode(encoding)).encoder.features == tuple(names.split(","))


def test_another_code_page_points_to_its_key(loaded):
    content = "площадь,y\n1,2\n3,5\n4,6\n".encode("cp1251")
    with pytest.raises(UserError, match=r"data\.encoding"):
        loaded(content, target="площадь")
    assert any("data.encoding" in note for note in loaded(content).notes)
    assert loaded(content, encoding="cp1251").encoder.features == ("площадь",)


@pytest.mark.parametrize("target", ["3", "-1", "column3"])
def test_without_a_header_the_first_row_is_data(loaded, target):
    data = loaded(CLEAN.split("\n", 1)[1].encode("utf-8-sig"), target=target)
    assert_array_equal(data.train.X, X)
    assert_array_equal(data.train.y, Y)


def test_aligned_columns_with_a_tab_before_quoted_names(loaded):
    text = '18.0   8   ?  \t"ford torino"\n15.0   6   9. \t"amc rebel"\n17.5   4   7. \t"amc rebel"'
    data = loaded(text, target="1")
    assert_array_equal(data.train.X, [[8, np.nan, 0, 1], [6, 9, 1, 0], [4, 7, 1, 0]])
    assert not any("data.encoding" in note for note in data.notes)


def test_a_header_of_numbers_is_ambiguous_until_the_key_settles_it(loaded):
    text = "out,400,450\n1,2,3\n4,5,6\n7,8,9\n"
    with pytest.raises(UserError, match=r"data\.header=true"):
        loaded(text, target="1")
    for keys in ({"target": "out"}, {"target": "1", "header": True}, {"target": "1", "header": 1}):
        assert loaded(text, **keys).encoder.features == ("400", "450")


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [("x;y\n1.500;1\n2;2\n7;4\n", 1.5, 1500), ("x\ty\n1,500\t1\n2\t2\n7\t4\n", 1500, 1.5)],
)
def test_three_digits_after_a_mark_are_ambiguous(loaded, text, point, comma):
    with pytest.raises(UserError, match=r"'1[.,]500'.*data\.decimal"):
        loaded(text)
    assert loaded(text, decimal="point").train.X[0, 0] == point
    assert loaded(text, decimal="comma").train.X[0, 0] == comma


def test_excel_dates_and_the_choice_of_sheet(loaded):
    days = [["day", "y"], *([dt.date(1970, 1, day), day] for day in (2, 5, 9))]
    content = workbook(data=ROWS, days=days)
    assert_array_equal(loaded(content, sheet="days").train.X, [[1], [4], [8]])
    assert "'data', one of 2" in loaded(content).notes[0]
    with pytest.raises(UserError, match="Did you mean 'days'"):
        loaded(content, sheet="dais")


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode("utf-8-sig"))])
def test_libsvm_stays_sparse_and_needs_no_target(loaded, pack):
    data = loaded(pack("+1 1:0.5 4:2 \r\n-1\r\n-1 2:-3 # remark\r\n"), target=None)
    assert isinstance(data.train.X, sparse.csr_array)
    assert data.encoder.features == ("x1", "x2", "x3", "x4")
    assert_array_equal(data.train.X.toarray(), [[0.5, 0, 0, 2], [0, 0, 0, 0], [0, -3, 0, 0]])
    assert data.encoder.classes == (-1, 1)
    assert_array_equal(data.train.y, [1, -1, -1])


@pytest.mark.parametrize("start", ["# remark\n" * 60 + "1", "1 qid:1", "1 qid:1 # remark"])
def test_libsvm_is_recognised_behind_comments_and_rows_of_zeros(loaded, start):
    data = loaded(f"{start}\n2 qid:1 1:5\n4 qid:2 2:6\n", target=None)
    assert_array_equal(data.train.X.toarray(), [[0, 0], [5, 0], [0, 6]])
    assert_array_equal(data.train.y, [1, 2, 4])


def test_a_named_sheet_is_read_even_if_hidden_or_beside_a_stretched_one(loaded):
    content = workbook(hidden=["data"], data=ROWS, other=ROWS, note_at="Z1048576")
    assert_array_equal(loaded(content, sheet="data").train.X, X)


def test_a_file_longer_than_its_head_and_its_chunks(loaded, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK_CELLS", 60)
    monkeypatch.setattr(streams, "_HEAD_BYTES", 100)
    text = "a,b,y\n" + "".join(f"{i},{-i},{2 * i}\n" for i in range(99)) + '99,"-1,099.5",198\n'
    expected = np.c_[np.arange(100), [*-np.arange(99), -1099.5]]
    assert_array_equal(loaded(text).train.X, expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("a,b,y\n", "no rows"),
        (FRAME[:0].to_parquet(), "no rows"),
        (workbook(), "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not a table"),
        ('[{"a": 1, "y": 2}]', "not a table"),
        ("Dear reader.\nThis is a letter.\nBye\n", "not a table"),
        ("a,b,y\n1,2,3\n4,5,6,7\n8,9,10\n", "Row 3 .* has 4 cells"),
        ('a,b,y\n1,"u,3\n4,v,6\n7,v,9\n', "quotes"),
        (gzip.compress(CLEAN.encode())[:-12], "complete"),
        (FRAME.to_parquet()[:-20], "Parquet"),
        (workbook(data=ROWS)[:-50], "workbook"),
        (stata(118)[:400], "Stata"),
        ("@relation r\n@attribute x string\n@data\na\n", "ARFF"),
        (workbook(data=ROWS, note_at="Z1048576"), "'data' .* Z1048576"),
        (workbook(data=ROWS * 100, note_at="XFD1"), "'data' .* XFD1"),
        (gzip.compress(b"1," * 6_000_000), "limit is 5,000,000"),
        (b"1 " * 1_000_000, "one line of 1,000,000 cells"),
        ("1 1:2 3:4\n-1 2:x\n", "LIBSVM"),
        ("1 1:2 2000000000:4\n-1 2:1\n", "limit is 5,000,000"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_a_file_that_is_no_usable_table_gets_its_cause(loaded, content, message):
    with pytest.raises(UserError, match=message):
        loaded(content)


def test_a_table_too_large_for_memory_is_refused_before_it_is_parsed(loaded, monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 10_000)
    monkeypatch.setattr(streams, "_HEAD_BYTES", 100)
    monkeypatch.delattr(pd, "read_csv")
    with pytest.raises(UserError, match=r"too large: about 1,0\d\d rows × 2 columns"):
        loaded("x,y\n" + "1,2\n" * 1000)


def test_paths_work_as_people_type_them(write, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = write(CLEAN, "données [1] (a).csv")
    assert load(DataSpec(path="~/données [1] (a).csv", target="Y")).origin == path
    with pytest.raises(UserError, match="Did you mean 'données"):
        load(DataSpec(path="~/donnees [1] (a).csv", target="y"))
    with pytest.raises(UserError, match="is a folder"):
        load(DataSpec(path="~", target="y"))


@settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    values=st.lists(st.floats(-1e12, 1e12), min_size=3, max_size=12),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " ."]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_what_pandas_writes_is_read_back(loaded, values, style, end):
    frame = pd.DataFrame({"a": values, "b": 0.5, "y": np.arange(len(values)) + 0.25})
    text = frame.to_csv(index=False, sep=style[0], decimal=style[1], lineterminator=end)
    data = loaded(text)
    np.testing.assert_allclose(data.train.X, frame[["a", "b"]], rtol=1e-12, atol=1e-15)
    assert_array_equal(data.train.y, frame["y"])


def test_a_wide_table_with_very_long_lines(loaded):
    values = np.random.default_rng(0).normal(size=(3, 8000))
    frame = pd.DataFrame(values).add_prefix("c").assign(y=[1, 2, 4])
    np.testing.assert_allclose(loaded(frame.to_csv(index=False)).train.X, values, atol=1e-15)
