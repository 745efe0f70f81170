"""Read a team's own files as events: delimited text, JSON Lines and Parquet, gzipped or not.

    staging ─▶ sources ─▶ columns ─▶ conversion ─▶ table

DuckDB splits the rows and writes each as JSON. `EventReader` judges any that is in doubt, so a
row is valid exactly when the same event would be on a topic.
"""

from recallstream.tables.columns import TableKind
from recallstream.tables.options import TableOptions
from recallstream.tables.table import Table, open_table

__all__ = ["Table", "TableKind", "TableOptions", "open_table"]
