"""However a table is saved, it gives the same events or a message that names the flag."""

import gzip
import json
import tempfile

import duckdb
import pytest

from recallstream.errors import RecallstreamError
from recallstream.runtime.text import MAX_LINE_LENGTH

HEADER = "userId,movieId,rating,timestamp\n"
BODY = "007,café,4.5,1700000000\n9007199254740993,b,1,1700000001\n"
CSV = HEADER + BODY
COLUMNS = ("user_id", "item_id", "rating", "time")
ROWS = [
    {"user_id": "007", "item_id": "café", "rating": 4.5, "time": 1_700_000_000_000_000},
    {"user_id": "9007199254740993", "item_id": "b", "rating": 1, "time": 1_700_000_001_000_000},
]
JSONL = "".join(json.dumps(row | {"time": row["time"] // 1000}) + "\n" for row in ROWS)


def each_line(change):
    return "".join(change(line.split(",")) + "\n" for line in CSV.splitlines())


SAVED_AS = {
    "plain": CSV,
    **{repr(mark): CSV.replace(",", mark) for mark in (";", "\t", "|", " ", "::", ", ")},
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "mixed line ends": CSV.replace("\n", "\r\n", 1),
    "no last line end": CSV.rstrip(),
    "bom": "\ufeff" + CSV,
    "gzip": gzip.compress(CSV.encode()),
    "quoted": each_line(lambda cells: ",".join(f'"{cell}"' for cell in cells)),
    "padded quotes": each_line(lambda cells: ",".join(f' "{c}"  ' for c in cells) + ',"" '),
    "reversed": each_line(lambda cells: ",".join(reversed(cells))),
    "index column": each_line(lambda cells: ",".join(["", *cells])),
    "trailing delimiter": CSV.replace("\n", ",\n"),
    "trailing delimiter below the header": HEADER + BODY.replace("\n", ",\n"),
    "empty rows": "\n" + CSV.replace("\n", "\n\n  \n,,,\n"),
    "header in words": "User ID,ITEM ID,Rating ,Time\n" + BODY,
    "decimal comma": CSV.replace(",", ";").replace(".", ","),
    "title": "Rating by user, May\n\n" + CSV,
    "excel's separator line": "sep=;\n" + CSV.replace(",", ";"),
    "utf-16": CSV.encode("utf-16"),
    "dotted dates": CSV.replace("170000000", "14.11.2023 22:13:2"),
    "named months": CSV.replace("170000000", "14 Nov 2023 22:13:2"),
    "joined end to end": CSV.replace("\n9007", f"\n{HEADER}9007"),
    "typed header": "user_id:token,item_id:token,rating:float,timestamp:float\n" + BODY,
    "json lines": JSONL,
    "json array": json.dumps(ROWS),
    "indented json array": "\n" + json.dumps(ROWS, indent=2),
    "indented json objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "gzipped json lines": gzip.compress(f"\ufeff{JSONL}\n".encode()),
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_ordinary_variants_need_no_flag(read, variant):
    reading = read(SAVED_AS[variant])

    assert (reading.rows, reading.bad) == (ROWS, 0)


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (BODY, "line 1 .*--columns", {"columns": COLUMNS}),
        ("Export, May\n" * 30 + CSV, "line 1 .*--skip", {"skip": 30}),
        (
            CSV.replace("userId", "Kunde"),
            "line 1 .*--map user_id=",
            {"mapping": [("user_id", "kunde")]},
        ),
        (CSV.replace(",", "^"), "--delimiter", {"delimiter": "^"}),
        (CSV.encode("cp1252"), "line 2 .*--encoding", {"encoding": "cp1252"}),
    ],
    ids=["no header", "long title", "other names", "other delimiter", "cp1252"],
)
def test_the_message_names_the_flag_that_makes_the_file_readable(read, content, message, options):
    with pytest.raises(RecallstreamError, match=message):
        read(content)

    assert read(content, **options).rows == ROWS


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CSV, {"columns": COLUMNS}, "line 1 .* looks like a header.*--skip 1"),
        ("Export\n" + BODY, {"columns": COLUMNS}, "line 1 .* splits into 1"),
        (BODY, {"columns": ("user_id", "item_id")}, "--columns has no column for rating"),
        (CSV, {"mapping": [("user", "userId")]}, "the fields of ratings are user_id"),
        (CSV, {"mapping": [("user_id", "who")]}, "no such column"),
        ("user,item,stars,score\n", {}, r"rating could be any of \['stars', 'score'\]"),
        (CSV, {"encoding": "zip"}, "not a known text encoding"),
        (CSV, {"time_format": "dd/mm/yyyy"}, "--time-format 'dd/mm/yyyy' is neither"),
        (CSV, {"time_format": "%Q"}, "--time-format '%Q' is neither"),
        (JSONL, {"columns": COLUMNS}, "names its own columns"),
        (json.dumps(ROWS)[:-1], {}, "array is cut short"),
        (json.dumps(ROWS, indent=1).replace("4.5", "4;5"), {}, "line 5 is not valid JSON"),
        ("[{}," + "[" * 500_000, {}, "nested too deeply"),
        ('{"user_id": 1, "item_', {}, "line 1 is not a JSON object"),
        (CSV.encode("utf-16-le"), {}, "--encoding"),
        (b"\xd0\xcf\x11\xe0", {}, "Save the table as CSV"),
        (b"PK\x03\x04", {}, "Save the table as CSV"),
        (gzip.compress(CSV.encode())[:-12], {}, "ended before"),
        (b"PAR1 and no more", {}, "Can't read"),
        (" \n", {}, "is empty"),
    ],
)
def test_what_cannot_be_read_is_refused_in_one_line(read, content, options, message):
    with pytest.raises(RecallstreamError, match=message) as refusal:
        read(content, **options)

    assert "\n" not in str(refusal.value)


def test_a_typed_header_is_a_header_even_beside_columns(read):
    content = "u:token\ti:token\tr:float\tt:float\n" + BODY.replace(",", "\t")

    assert read(content, columns=COLUMNS).rows == ROWS


def test_an_array_on_one_line_may_be_longer_than_any_line(read):
    row = {"user": "u", "item": "i", "rating": 3, "note": "x" * 99_991}

    assert len(read(json.dumps([row] * (4 * MAX_LINE_LENGTH // 100_000))).rows) == 160


def test_an_arrays_bad_elements_are_shown_by_line(read):
    reading = read(json.dumps([ROWS[0], 7, ROWS[1] | {"rating": 9}], indent=1))

    assert reading.rows == ROWS[:1]
    assert "line 8: is not a JSON object\n  line 9: rating" in reading.report


def test_quotes_escaped_by_a_backslash_take_a_flag(read):
    content = 'id,title,tags\n1,"A 12\\" pan, \\"new\\"\\nC:\\\\",\\N\n2,One\\, two,x\n'

    assert "--backslash-escapes" in read(content, "items").report
    reading = read(content, "items", backslash_escapes=True)
    assert reading.column("text") == ['A 12" pan, "new"\nC:\\', "One, two"]
    assert reading.column("tags") == [None, ["x"]]


def test_a_row_of_totals_is_not_an_item(read):
    reading = read("id,title,features.weight\na,Pan,2\nTotal,,2\n", "items")

    assert reading.column("item_id") == ["a"]
    assert "line 3: is a row of totals" in reading.report


def test_an_endless_line_is_refused(read):
    with pytest.raises(RecallstreamError, match="line 2 is longer than the limit"):
        read(gzip.compress(HEADER.encode() + b"x" * 3 * MAX_LINE_LENGTH))


def test_one_latin_1_byte_far_down_is_named_before_any_row_is_read(read):
    content = (HEADER + "u,i,3,1\n" * 37_998).encode() + b"u,caf\xe9,3,1\n"

    with pytest.raises(RecallstreamError, match=r"line 38000 .*--encoding"):
        read(content)


def test_columns_can_be_skipped_in_the_middle_and_left_off_the_end(read):
    reading = read("a|x|b|4|y\n", columns=("item_id", "-", "user_id", "rating"))

    assert reading.rows == [{"user_id": "b", "item_id": "a", "rating": 4, "time": 1}]


def test_the_delimiter_is_not_taken_from_a_later_cell(read):
    reading = read("1::Up, Up::Comedy|Drama\n", "items", columns=("item_id", "text", "tags"))

    assert reading.rows == [
        {"item_id": "1", "text": "Up, Up", "tags": ["Comedy", "Drama"], "time": 1}
    ]


def test_a_path_is_never_a_pattern(read, tmp_path):
    (tmp_path / "a1.csv").write_text(HEADER + "other,file,1,1\n")
    for name in ("a[1].csv", "a*.csv", 'it\'s "a".parquet'):
        (tmp_path / name).write_text(CSV)

        assert read(tmp_path / name).rows == ROWS


def test_no_copy_of_the_file_is_left_behind(read, tmp_path, monkeypatch):
    folder = tmp_path / "temp [*]"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))

    assert read(CSV).rows == ROWS
    assert not list(folder.iterdir())


def test_names_and_flags_are_never_sql(read):
    name = 'x\'); SELECT "1"; --/~'
    line = json.dumps({"item_id": "a", name: 2, "tags": "b'c"})

    reading = read(line, "items", mapping=[(f"features.{name}", name)], tag_separator="'")

    assert reading.rows == [{"item_id": "a", "tags": ["b", "c"], "features": {name: 2}, "time": 1}]


@pytest.fixture
def parquet(tmp_path):
    def write(query):
        path = tmp_path / "written.parquet"
        duckdb.sql(query).write_parquet(str(path))
        return path.read_bytes()

    return write


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("time", ["TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMPTZ"])
def test_parquet_keeps_its_types(read, parquet, pack, time):
    zone = "+00" * time.endswith("TZ")
    content = parquet(f"""
        FROM (VALUES
            (9007199254740993, 7.0::DOUBLE, 4.1::FLOAT, '2023-11-14 22:13:20.000001{zone}'::{time}),
            (1, 2.0 ** 53, 3, NULL), (1, 2, NULL, NULL)) t(userId, movieId, rating, timestamp)""")

    reading = read(pack(content))

    assert [tuple(row.values()) for row in reading.rows] == [
        (1_700_000_000_000_001, "9007199254740993", "7", 4.1)
    ]
    assert "row 2: item_id: should be text" in reading.report
    assert "row 3: rating: is empty" in reading.report


def test_parquet_lists_and_structs_are_tags_and_features(read, parquet):
    content = parquet("SELECT 'a' AS id, ['x|y', 'z'] AS tags, {w: 2, h: NULL::INT} AS features")

    assert read(content, "items").rows == [
        {"item_id": "a", "tags": ["x|y", "z"], "features": {"w": 2, "h": None}, "time": 1}
    ]


def test_parquet_attributes_and_embeddings_keep_their_types(read, parquet):
    content = parquet("""
        SELECT 12345678901234567890::DECIMAL(20, 0) AS id, [0.5, -1]::FLOAT[] AS embedding,
            '10' AS "attributes.size", 9.99::DECIMAL(9, 2) AS "attributes.price",
            DATE '2024-02-01' AS "attributes.added", 'NaN'::DOUBLE AS "attributes.weight" """)

    [row] = read(content, "items").rows

    assert (row["item_id"], row["embedding"]) == ("12345678901234567890", [0.5, -1])
    assert row["attributes"] == {"size": "10", "price": 9.99, "added": "2024-02-01", "weight": None}
