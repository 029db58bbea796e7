import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from cumulant.errors import InputError
from cumulant.io.svmlight import read_svmlight


def read(tmp_path, content, encoding="utf-8"):
    (tmp_path / "a.svm").write_bytes(content.encode(encoding))
    return read_svmlight(tmp_path / "a.svm")


def test_what_scikit_learn_writes_is_read_back(tmp_path):
    x, y = sparse.random_array((30, 9), density=0.3, rng=0).toarray(), np.arange(30) % 3 - 1
    dump_svmlight_file(x, y, str(tmp_path / "a.svm"), comment="made up", query_id=y + 1)
    rows, labels = read_svmlight(tmp_path / "a.svm")
    np.testing.assert_allclose(rows.toarray(), x, rtol=1e-15)
    assert labels.tolist() == y.tolist()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_spacing_order_and_encoding_do_not_matter(tmp_path, end, encoding):
    lines = ["# café", "+1\t2:1e1  1:-.5 # b:c", "", " -1.0", "1 0:3 "]
    rows, labels = read(tmp_path, end.join(lines), encoding)
    assert rows.toarray().tolist() == [[0, -0.5, 10], [0, 0, 0], [3, 0, 0]]
    assert labels.tolist() == [1, -1, 1]


def test_labels_may_be_words_and_indices_huge(tmp_path):
    rows, labels = read(tmp_path, "spam 9000000000000:1\nham 1:1\n")
    assert (rows.indices.tolist(), labels.tolist()) == ([9 * 10**12, 1], ["spam", "ham"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:x", "is not index:value"),
        ("1 2:0,5", "is not index:value"),
        ("1 2:nan", "is not index:value"),
        ("1 -2:1", "is not index:value"),
        ("1 2:1:1", "is not index:value"),
        ("1 2", "is not index:value"),
        ("1 2:1 2:1", "repeats an index"),
        ("1,2 2:1", "is not a single label"),
        ("2:1", "is not a single label"),
        ("0.5 2:1", "is neither a whole number"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    with pytest.raises(InputError, match=rf"on line 3 of .*a\.svm {message}"):
        read(tmp_path, f"1 1:1\n\n{line}\n")
