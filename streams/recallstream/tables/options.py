"""What a file can't say about itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TableOptions:
    """One attribute for each flag in `cli/table_options.py`, which describes them."""

    columns: tuple[str, ...] = ()
    mapping: tuple[tuple[str, str], ...] = ()
    delimiter: str | None = None
    encoding: str = "utf-8"
    skip: int = 0
    no_quotes: bool = False
    backslash_escapes: bool = False
    null: tuple[str, ...] = ()
    decimal_comma: bool = False
    time_format: str | None = None
    tag_separator: str | None = None
    # `import --taken`: every recommendation is a take.
    taken: bool = False
    # What the flags start with on the command line, so that a message names the right one.
    flag_prefix: str = "--"

    def flag(self, name: str) -> str:
        return self.flag_prefix + name
