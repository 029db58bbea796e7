import csv
import io
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cumulant.errors import InputError
from cumulant.io import pieces
from cumulant.io.header import Wanted
from cumulant.io.table import Request

CELLS = ["a, b", "two\nlines", 'say "hi"\n"', "long " * 300, "x\n" * 400, "plain"]


def cells_in_pieces(path, content, size):
    path.write_bytes(content.encode())
    request = Request(path, None, [Wanted("text")], None, False, False)
    tables = (piece.table(request) for piece in pieces.text_pieces(request, size))
    return [cell for table in tables for cell in table.text("text")]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(("end", "size"), [("\n", 3), ("\r\n", 20), ("\r", 9)])
def test_no_cut_falls_inside_a_record(tmp_path, quoting, end, size):
    file = io.StringIO()
    csv.writer(file, quoting=quoting, lineterminator=end).writerows(
        [("n", "text"), *enumerate(CELLS)]
    )
    assert cells_in_pieces(tmp_path / "a.csv", file.getvalue(), size) == CELLS


def test_an_inch_sign_does_not_pair_with_an_opening_quote(tmp_path):
    content = 'n,text\n5" tall,"a\nb"\n6,c\n'
    assert cells_in_pieces(tmp_path / "a.csv", content, 2) == ["a\nb", "c"]


@pytest.mark.parametrize("cell", ["x" * 500, '"' + "x\n" * 250 + '"'], ids=["bare", "quoted"])
def test_a_record_whose_end_is_out_of_sight_is_refused(tmp_path, monkeypatch, cell):
    monkeypatch.setattr(pieces, "MOST_RECORD_BYTES", 100)
    with pytest.raises(InputError, match=r"row of over 100 bytes.* after line 2"):
        cells_in_pieces(tmp_path / "a.csv", f"n,text\n1,a\n2,{cell}\n3,b\n", 2)


@pytest.mark.parametrize("sent", [False, True])
def test_a_large_row_group_is_decoded_once_in_any_order(tmp_path, monkeypatch, sent):
    words = pa.array([f"w{n % 7}" for n in range(205)])
    whole = pa.table({"n": range(205), "word": words, "code": words.dictionary_encode()})
    pq.write_table(whole, path := tmp_path / "a.parquet", row_group_size=105)
    decoded, batches = [], pq.ParquetFile.iter_batches

    def counted(*arguments, **options):
        for batch in batches(*arguments, **options):
            decoded.append(len(batch))
            yield batch

    monkeypatch.setattr(pq.ParquetFile, "iter_batches", counted)
    cut = pieces.parquet_pieces(path, 10)
    for piece in cut[::2] + cut[::-1]:
        found = (pickle.loads(pickle.dumps(piece)) if sent else piece).arrow(None)
        assert found.to_pylist() == whole.take([*piece.rows]).to_pylist()
    assert sum(decoded) == 205


def test_the_last_row_is_judged_by_the_whole_file(tmp_path):
    def read(content):
        (path := tmp_path / "a.csv").write_text(content)
        request = Request(path, None, [Wanted("x")], None, False, True)
        return [len(piece.table(request)) for piece in pieces.text_pieces(request, 2)]

    assert sum(read("c,x\nMean,1\nb,2\nMean,3\n")) == 3
    with pytest.raises(InputError, match=r"line 3 .* summary"):
        read("c,x\nb,2\nTotal,2\n,\n,\n,\n")
