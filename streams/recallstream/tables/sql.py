"""The DuckDB connection, and the only way that a user's text enters its SQL."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class Database(ExitStack):
    """DuckDB is slow to start and most files don't need it, so it waits for its first use."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    @cached_property
    def connection(self) -> DuckDBPyConnection:
        """A private one that never loads an extension, and reads times without a zone as UTC."""
        import duckdb

        connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "temp_directory": str(self._folder),
                # Rows are fetched in order, which leaves other threads nothing to do.
                "threads": 1,
            }
        )
        self.callback(connection.close)
        connection.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
        connection.execute("SET enable_progress_bar = false")
        return connection


def database_error() -> type[Exception]:
    """For an `except`, which calls this only once something has been raised."""
    import duckdb

    return duckdb.Error


def literal(text: str) -> str:
    """`text` as an SQL constant. In hexadecimal, no character of it can end the string."""
    return f"decode(from_hex('{text.encode(errors='replace').hex()}'))"
