"""The text of a PDF's pages."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from memrepro.core import limits
from memrepro.core.errors import InputError
from memrepro.core.textfiles import opened, well_formed

_SOFT_HYPHENS = str.maketrans("\ufffe\x02", "--")  # how PDFium marks a hyphen at the end of a line


def count_pages(file: Path) -> int:
    with _opened(file) as pdf:
        return len(pdf)


def page_texts(file: Path) -> list[str]:
    with _opened(file) as pdf:
        texts = [well_formed(page.get_textpage().get_text_range()).translate(_SOFT_HYPHENS) for page in pdf]
    if not any(map(str.strip, texts)):
        raise InputError("holds no text, so it may be a scan", file=file, remedy="Run OCR on it first.")
    return texts


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    import pypdfium2

    try:
        with opened(file, limits.WHOLE), closing(pypdfium2.PdfDocument(file)) as pdf:
            limits.PDF_PAGES.check(len(pdf), file)
            yield pdf
    except pypdfium2.PdfiumError as error:
        raise InputError(f"not a readable PDF ({error})", file=file, remedy="Get the file again.") from None
