"""A file's bytes: uncompressed, readable more than once, and turned into lines of UTF-8."""

import bz2
import codecs
import gzip
import lzma
import re
import shutil
import sys
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from itertools import accumulate, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.tables.files.notes import Notes, quote
from oddsmith.tables.wording import quoted

BLOCK_BYTES = 1 << 22
_OPENERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh[1-9]1A": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_NON_ASCII_WORDS = re.compile(rb"(?<![^\d,;\t\n])[^\d,;\t\n\0\x80-\xff]*+[\0\x80-\xff][^\d,;\t\n]*")
_TEXT = frozenset({".csv", ".tsv", ".txt", ".jsonl", ".svm", ".libsvm"})
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile)


class LocalFile:
    """A file on disk. Standard input and pipes, which can be read but once, are copied to one."""

    def __init__(self, path: str, among_others: bool = False) -> None:
        self.name = "standard input" if path == "-" else path
        self.within = f" of {self.name}" if among_others else ""  # follows a line's number
        self.suffixes = [suffix.lower() for suffix in Path(path).suffixes]
        self._path, self.share_read = Path(path).absolute(), 0.0
        if path == "-":
            self._spool(sys.stdin.buffer)
        elif not self._path.is_file():
            with self._path.open("rb") as pipe:
                self._spool(pipe)
        self.is_copy = self._path != Path(path).absolute()
        self._watched, self._stamp = self._path, _stamp(self._path)
        self._given = dict(vars(self))

    def __getstate__(self) -> dict[str, Any]:
        """A worker gets the file as it was given, not an unpacked copy on this machine."""
        return self._given | {"_given": self._given}

    @property
    def size(self) -> int:
        return self._stamp[0] if self._stamp else 0

    @property
    def is_large(self) -> bool:
        return _is_large(self.size)

    def starts_with(self, magic: bytes) -> bool:
        with self._watched.open("rb") as stream:
            return stream.read(len(magic)) == magic

    def check_present(self) -> None:
        if not self._path.is_file():
            raise OddsmithError(
                f"A worker cannot find {self._path}. Every worker needs the files at the same "
                "paths as here, such as on a shared disk."
            )

    def check_unchanged(self) -> None:
        if (stamp := _stamp(self._watched)) != self._stamp:
            raise OddsmithError(
                f"{self.name} {'changed' if stamp else 'vanished'} while it was being read. "
                "Try again, and leave it as it is meanwhile."
            )

    def _spool(self, stream: IO[bytes] | BufferedIOBase) -> None:
        folder = tempfile.mkdtemp(prefix="oddsmith-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._path = Path(folder, "input")
        with self._path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the contents, through gzip, bzip2, xz or a zip archive of one file."""
        try:
            with ExitStack() as stack:
                stream: IO[bytes] = stack.enter_context(self._path.open("rb"))
                magic, self._on_disk = stream.read(6), stream
                stream.seek(0)
                for start, opener in _OPENERS.items():
                    if re.match(start, magic):
                        stream = stack.enter_context(opener(stream))
                if self.suffixes[-1:] == [".zip"] and magic.startswith(b"PK\3\4"):
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    stream = stack.enter_context(archive.open(self._only_member(archive)))
                yield stream
        except _DAMAGE as error:
            raise self.damaged(error) from error

    def _only_member(self, archive: zipfile.ZipFile) -> str:
        names = [name for name in archive.namelist() if not re.search(r"^__MACOSX|/$", name)]
        if len(names) != 1:
            raise OddsmithError(
                f"{self.name} holds {len(names)} files ({quoted(names)}). "
                "Unpack it, and name the table."
            )
        return names[0]

    def plain_path(self) -> Path:
        """Return a path to the uncompressed contents, for a library that opens files itself."""
        with self.open() as stream:
            if getattr(stream, "raw", None) is None:
                self._spool(stream)
                self.suffixes = self.suffixes[:-1]
        return self._path

    def damaged(self, error: BaseException) -> OddsmithError:
        reason = str(error).partition("\n")[0]
        return OddsmithError(f"{self.name} cannot be read, and may be damaged: {quote(reason)}.")

    def text_blocks(
        self, encoding: str | None, notes: Notes, size: int | None = None
    ) -> Generator[tuple[bytes, bool]]:
        """Yield whole lines of UTF-8 that end in a line feed, and whether they are the last."""
        decoder, rest = None, b""
        for raw, last in self._blocks(size or BLOCK_BYTES):
            # ASCII is UTF-8 already: the encoding matters only from the first other byte.
            # But zeros, if there are several, may be UTF-16.
            if decoder is None and (encoding or not raw.isascii() or raw.count(b"\0", 0, 64) > 1):
                encoding = encoding or self._detect_encoding(raw, notes)
                decoder = codecs.getincrementaldecoder(encoding)()
            try:
                raw = decoder.decode(raw, last).replace("\ufeff", "").encode() if decoder else raw
            except UnicodeError as error:
                raise OddsmithError(
                    f"{self.name} is not all {encoding} text. Name its encoding with --encoding, "
                    "or save it again as UTF-8."
                ) from error
            if last:
                yield _line_feeds(b"".join([rest, raw.rstrip(b"\r\n\x1a\0"), b"\n"])), True
            elif end := (raw.rfind(b"\n") + 1 or raw.rfind(b"\r", 0, -1) + 1):
                yield _line_feeds(b"".join([rest, memoryview(raw)[:end]])), False
                rest = raw[end:]
            else:
                rest += raw

    def _blocks(self, size: int) -> Iterator[tuple[bytes, bool]]:
        # The last block is never a sliver, so that a table's footer lies within it.
        with self.open() as stream:
            block = stream.read(size)
            while len(ahead := stream.read(size)) == size:
                self.share_read = self._on_disk.tell() / (self.size or 1)
                yield block, False
                block = ahead
            yield block + ahead, True

    def _detect_encoding(self, raw: bytes, notes: Notes) -> str:
        import chardet

        # Digits and repeats say nothing of an encoding, and would drown a table's few words.
        words = dict.fromkeys(found[0] for found in islice(_NON_ASCII_WORDS.finditer(raw), 5000))
        encoding = chardet.detect(
            b" ".join(words),
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            exclude_encodings=["cp874", "tis-620"],  # a lone µ would pass for Thai
            prefer_superset=True,
        )["encoding"]
        if encoding is None:
            raise OddsmithError(
                f"{self.name} is not text, nor a Parquet, Arrow, Excel, Stata or SPSS file. "
                "If it is text, name its encoding with --encoding."
            )
        if not encoding.lower().startswith("utf"):
            notes.add(f"The text was read as {encoding}; if it looks wrong, pass --encoding.")
        return encoding


class Files(list[LocalFile]):
    """The files of one table. `skipped` are those with nothing in them."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        every = [LocalFile(name, len(names) > 1) for name in names]
        self.paths = tuple(Path(name) for name in names if name != "-")
        # A job with nothing to write leaves an empty text file. An empty Parquet file is damaged.
        empty = [file for file in every if not file.size and _TEXT.issuperset(file.suffixes[-1:])]
        self.skipped = empty if len(empty) < len(every) else []
        super().__init__(file for file in every if file not in self.skipped)
        self._starts = [0, *accumulate(file.size for file in self)]

    @property
    def are_large(self) -> bool:
        return _is_large(self._starts[-1])

    def notes(self) -> Notes:
        notes = Notes()
        for file in self.skipped:
            notes.add("Skipped empty files: {}.", file.name)
        return notes

    def share_read(self, index: int) -> float:
        """Of all their bytes, while this file is being read."""
        done = self._starts[index] + self[index].share_read * self[index].size
        return done / (self._starts[-1] or 1)

    def check_unchanged(self) -> None:
        for file in (*self, *self.skipped):
            file.check_unchanged()

    @contextmanager
    def watched(self) -> Iterator[None]:
        """A file that changes while it is read is the likely cause of whatever else went wrong."""
        try:
            yield
        except OddsmithError, OSError:
            self.check_unchanged()
            raise
        self.check_unchanged()


def _is_large(size: int) -> bool:
    """Whether so many bytes, which may be packed, are worth threads."""
    return 8 * size > BLOCK_BYTES


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


def _line_feeds(block: bytes) -> bytes:
    if b"\r" not in block:
        return block
    data = np.frombuffer(block, np.uint8)
    if (data.take(np.flatnonzero(data == ord("\r")) + 1, mode="clip") == ord("\n")).all():
        return block.replace(b"\r", b"")  # several times as quick as looking for pairs
    # Twice, since Python's csv module writes two carriage returns on Windows.
    for line_end in (b"\r\n", b"\r\n", b"\r"):
        block = block.replace(line_end, b"\n")
    return block
