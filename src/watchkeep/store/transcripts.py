"""A run's transcript: one writer, readers in any process, and a bound on disk use that keeps the start and the end.

The text is UTF-8, in files that are each named for the offset of their first byte. Past the limit, the oldest file
after the first is deleted. An offset therefore never changes its meaning, and a reader needs no lock.
"""

import codecs
import io
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from watchkeep.model.sizes import TRANSCRIPT_BYTES

FILES = 8
PIECE_BYTES = 256 * 1024
LONGEST_CHARACTER = 4
CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    offset: int  # where to read on from


class Transcript:
    def __init__(self, folder: Path, limit: int = TRANSCRIPT_BYTES) -> None:
        self._folder = folder
        self._file_bytes = max(limit // FILES, LONGEST_CHARACTER)
        spans = _spans(folder)
        self._starts = deque(span.start for span in spans)
        self._offset = spans[-1].stop if spans else 0
        self._file: io.FileIO | None = None

    def append(self, text: str) -> None:
        """What the disk does not take is left out, and readers are told so once it takes text again."""
        data = text.encode(errors="replace")
        end = self._offset + len(data)
        try:
            while self._offset < end:
                self._write_some(data, len(data) - (end - self._offset))
        except OSError:
            self.close()
            self._offset = end

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
            self._file = None

    def _write_some(self, data: bytes, position: int) -> None:
        file = self._file or self._begin_file()
        room = self._starts[-1] + self._file_bytes - self._offset
        if fitting := _whole_characters(data[position : position + room]):
            self._offset += file.write(fitting)
        else:
            self.close()

    def _begin_file(self) -> io.FileIO:
        self._folder.mkdir(parents=True, exist_ok=True)
        # Without this, every append to a full disk would leave an empty file and push out one that has text.
        if self._starts and not _size(self._folder, self._starts[-1]):
            _path(self._folder, self._starts.pop()).unlink(missing_ok=True)
        while len(self._starts) >= FILES:
            _path(self._folder, self._starts[1]).unlink(missing_ok=True)
            del self._starts[1]
        self._file = io.FileIO(_path(self._folder, self._offset), "w")
        self._starts.append(self._offset)
        return self._file


def read_from(folder: Path, offset: int, size: int = PIECE_BYTES) -> Piece:
    """Up to `size` bytes of text from `offset` on, with a line in place of any that was left out."""
    return _read(folder, _spans(folder), max(offset, 0), size)


def read_tail(folder: Path, size: int) -> Piece:
    """The text of the last `size` bytes."""
    spans = _spans(folder)
    return _read(folder, spans, max(spans[-1].stop - size, 0) if spans else 0, size)


def _read(folder: Path, spans: list[range], offset: int, size: int) -> Piece:
    room = max(size, LONGEST_CHARACTER)
    parts = []
    for span in spans:
        start = max(offset, span.start)
        if start >= span.stop:
            continue
        wanted = min(room, span.stop - start)
        try:
            with _path(folder, span.start).open("rb") as file:
                file.seek(start - span.start)
                data = file.read(wanted)
        except FileNotFoundError:
            continue  # the writer has just dropped it
        if start > offset:
            parts.append(f"\n[{start - offset:,} bytes left out]\n")
        whole = _whole_characters(data)
        parts.append(whole.lstrip(CONTINUATION_BYTES).decode(errors="replace"))
        offset = start + len(whole)
        room -= wanted
        if not room:
            break
    return Piece("".join(parts), offset)


def _whole_characters(data: bytes) -> bytes:
    """`data` without a character that is cut off at its end."""
    decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")
    decoder.decode(data[-LONGEST_CHARACTER:])
    unfinished, _ = decoder.getstate()
    return data[: len(data) - len(unfinished)]


def _spans(folder: Path) -> list[range]:
    """The offsets that each file holds, in order."""
    # Listed before they are measured, so a file that has a successor is measured at its final size.
    starts = sorted(int(path.stem) for path in folder.glob("*.txt") if path.stem.isdecimal())
    return [range(start, start + _size(folder, start)) for start in starts]


def _size(folder: Path, start: int) -> int:
    try:
        return _path(folder, start).stat().st_size
    except FileNotFoundError:
        return 0


def _path(folder: Path, start: int) -> Path:
    return folder / f"{start:016}.txt"
