"""The report's file name, checked before any slow work."""

import os
from pathlib import Path

from oddsmith.errors import OddsmithError


def check_name(file: str | os.PathLike[str], model_file: Path | None = None) -> None:
    path = Path(file).expanduser()
    # Another ending promises another format, and may be a slip for a file of data.
    if path.suffix.lower() not in (".html", ".htm", ""):
        raise OddsmithError(
            f"The report is a web page, so {file} should end in .html. For a PDF, print the page "
            "from a browser."
        )
    if not path.parent.is_dir():
        raise OddsmithError(f"There is no folder {str(path.parent)!r} to write the report in.")
    if model_file is not None and path.resolve() == model_file.resolve():
        raise OddsmithError(f"The model and the report cannot both be written to {file}.")
