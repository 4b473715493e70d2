"""CSV, TSV, xlsx and Parquet files, as people save them."""

from predecide.data.files.file import File

__all__ = ["File"]
