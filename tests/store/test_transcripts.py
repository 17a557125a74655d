import resource
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from watchkeep.store.transcripts import Piece, Transcript, read_from, read_tail


def read_all(folder, size=1000, offset=0):
    text = ""
    while (piece := read_from(folder, offset, size)).offset != offset:
        text, offset = text + piece.text, piece.offset
    return text


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_run_without_output_reads_as_empty(tmp_path):
    assert read_from(tmp_path / "none", 0) == read_tail(tmp_path / "none", 10) == Piece("", 0)


def test_a_follower_sees_each_append_at_once(tmp_path):
    with closing(Transcript(tmp_path / "run")) as transcript:
        transcript.append("one\r\n")
        first = read_tail(tmp_path / "run", 100)
        transcript.append("two \ud800")
        assert (first.text, read_from(tmp_path / "run", first.offset).text) == ("one\r\n", "two ?")


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("aé日🙂\n", max_size=15), max_size=4), st.integers(1, 60))
def test_no_size_of_piece_splits_a_character(texts, size):
    with tempfile.TemporaryDirectory() as name, closing(Transcript(folder := Path(name), limit=320)) as transcript:
        for text in texts:
            transcript.append(text)
        whole = "".join(texts)
        assert read_all(folder, size) == whole
        assert read_tail(folder, size) == Piece(whole.encode()[-size:].decode(errors="ignore"), len(whole.encode()))


def test_past_the_limit_the_start_and_the_end_are_kept(tmp_path):
    whole = "".join(f"line {number}\n" for number in range(1000))
    with closing(Transcript(tmp_path, limit=800)) as transcript:
        for text in (whole[:5000], *whole[5000:].splitlines(keepends=True)):
            transcript.append(text)
            assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 800
    assert read_all(tmp_path) == f"{whole[:100]}\n[8,100 bytes left out]\n{whole[8200:]}"
    assert read_all(tmp_path, offset=8000) == f"\n[200 bytes left out]\n{whole[8200:]}"


def test_a_full_disk_costs_only_the_text_that_did_not_fit(tmp_path):
    with closing(Transcript(tmp_path)) as transcript:
        with files_limited_to(7):
            transcript.append("start 日本")
        with files_limited_to(0):
            for _ in range(20):
                transcript.append("lost")
        transcript.append("end")
    assert read_all(tmp_path) == "start \n[86 bytes left out]\nend"


def test_a_second_writer_carries_on_after_the_first(tmp_path):
    for text in ("one ", "two"):
        with closing(Transcript(tmp_path)) as transcript:
            transcript.append(text)
    assert read_all(tmp_path) == "one two"
