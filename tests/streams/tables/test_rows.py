"""What each cell becomes, and how bad rows are counted and shown."""

import json
import os
import subprocess
import sys

import pytest

from recallstream.errors import RecallstreamError
from recallstream.events.fields import MAX_ID_LENGTH, SECOND, now

INSTANT = 1_700_000_000 * SECOND


def timed(*times):
    return "user_id;item_id;rating;time\n" + "".join(f"u;i;3;{time}\n" for time in times)


def test_every_clear_spelling_of_a_time_is_one_instant(read):
    spellings = [
        "1700000000",
        "1700000000000",
        "1700000000000000",
        "1700000000000000000",
        "1.7e9",
        "2023-11-14T22:13:20Z",
        "2023-11-14t22:13:20z",
        "2023-11-14 17:13:20 America/New_York",
        "2023-11-14 22:13:20",
        "2023-11-15T03:43:20+05:30",
        "2023-11-14T23:13:20+0100",
        "2023-11-14 23:13:20+01",
        "2023-11-14 22:13:20.000000 UTC",
        "2023/11/14 22:13:20",
    ]

    assert read(timed(*spellings)).column("time") == [INSTANT] * len(spellings)


@pytest.mark.parametrize(
    ("written", "time_format", "seconds"),
    [
        ("01/02/2024", "%d/%m/%Y", 1_706_745_600),
        ("01/02/24", "%m/%d/%y", 1_704_153_600),
        ("20231114", "%Y%m%d", 1_699_920_000),
        ("20231114", "s", 20_231_114),
        ("2023-11-14 10:13:20 PM", "%Y-%m-%d %I:%M:%S %p", 1_700_000_000),
        ("14.11.2023 23:13:20 +0100", "%d.%m.%Y %H:%M:%S %z", 1_700_000_000),
        ("2023-11-14 16:13:20 CST", "%Y-%m-%d %H:%M:%S %Z", 1_700_000_000),
        ("202311142213", "%Y%m%d%H%M", 1_699_999_980),
    ],
)
def test_an_unclear_time_is_a_bad_row_until_its_format_is_given(
    read, written, time_format, seconds
):
    assert f"line 2: time: can't tell when '{written}' is. Describe it with --time-format" in (
        read(timed(written)).report
    )
    assert read(timed(written), time_format=time_format).column("time") == [seconds * SECOND]


def test_no_time_takes_its_zone_from_another_row(read):
    zones = {" Asia/Tokyo": 9, "": 0, "+01": 1, " UTC": 0}
    cells = {
        f"2023/11/{14 - days} 22:13:20{zone}": INSTANT - (24 * days + hours) * 3600 * SECOND
        for days in range(13)
        for zone, hours in zones.items()
    }

    assert read(timed(*cells)).column("time") == list(cells.values())


@pytest.mark.parametrize(("unit", "count"), [("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
def test_a_unit_that_is_given_holds_for_small_counts(read, unit, count):
    assert read(timed(count), time_format=unit).column("time") == [SECOND]


@pytest.mark.parametrize("day", ["45244.9259259259", "45244,9259259259"])
def test_a_spreadsheets_day_numbers_are_refused_until_the_format_says_which(read, day):
    with pytest.raises(RecallstreamError, match="--time-format excel or --time-format s"):
        read(timed(day))

    assert read(timed(day), time_format="excel").column("time") == [INSTANT]
    assert read(timed(day), time_format="s").column("time") == [45_244_925_926]


def test_seconds_from_the_start_of_a_log_are_not_day_numbers(read):
    assert read(timed(5, 45_244)).column("time") == [5 * SECOND, 45_244 * SECOND]


def test_a_time_that_a_spreadsheet_rounded_is_a_bad_row(read):
    assert "has lost digits" in read(timed("1.70001E+12")).report


def test_a_time_that_does_not_fit_the_given_format_is_not_read_another_way(read):
    assert read(timed("1700000000"), time_format="%Y%m%d").bad == 1


def test_times_may_be_up_to_a_day_ahead(read):
    hour = 3600
    reading = read(timed(now() // SECOND + 23 * hour, now() // SECOND + 25 * hour, -1))

    assert (len(reading.rows), reading.bad) == (1, 2)
    assert "in the future" in reading.report
    assert "line 4: time: is before 1970" in reading.report


def test_the_machines_zone_does_not_move_a_time(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text(timed("2023-11-14 22:13:20"))
    command = [sys.executable, "-m", "recallstream", "import", "ratings", path, "--dry-run"]

    printed = subprocess.check_output(command, env=os.environ | {"TZ": "Asia/Kolkata"})

    assert json.loads(printed)["time"] == "2023-11-14T22:13:20.000000Z"


def test_untimed_rows_are_numbered_from_the_epoch_through_bad_rows_and_chunks(read):
    reading = read("user,item,rating\nu,i,9\n\n" + "u,i,3\n" * 5000)

    assert reading.column("time") == list(range(2, 5002))
    assert "no times" in reading.report


def test_bad_rows_are_shown_by_their_true_line_and_the_rest_go_on(read):
    lines = [
        "user_id,item_id,rating,note",
        'a,i,1,"two',
        'lines"',
        "",
        ",i,1,",
        "b,i,,",
        "b,i,6,",
        "b,i,NaN,",
        "b,i,true,",
        "b,i",
        "b,i,4,5,a decimal comma",
        'b,"i"j,1,',
        "x" * (MAX_ID_LENGTH + 1) + ",i,1,",
        "z,i,5,",
    ]

    reading = read("\n".join(lines))

    assert reading.column("user_id") == ["a", "z"]
    assert reading.bad == 9
    shown = [line.strip() for line in reading.report.splitlines()[2:]]
    expected = [
        "line 5: user_id: is empty",
        "line 6: rating: is empty",
        "line 7: rating: 6.0 is outside the scale 1,5,1",
        "line 8: rating: should be a finite number (got 'NaN')",
        "line 9: rating: should be a finite number (got 'true')",
        "line 10: doesn't split into 4 fields",
        "line 11: doesn't split into 4 fields",
        "line 12: doesn't split into 4 fields",
        "line 13: user_id: should be text of 1 to 512 characters",
    ]
    assert [line[: len(start)] for line, start in zip(shown, expected, strict=True)] == expected


def test_lines_that_an_open_quote_swallows_are_counted(read):
    content = 'id\ttitle\n1\tfine\n2\t"12 inch\n3\tlost\n4\tlost\n'

    assert (read(content, "items").column("item_id"), read(content, "items").bad) == (["1"], 3)
    assert read(content, "items", no_quotes=True).column("text")[1:] == ['"12 inch', "lost", "lost"]


def test_stray_quotes_cost_no_other_row_in_a_file_of_many_buffers(read):
    pair = f'u,"i"j,3,\n"u",i,3,"{"x" * 2000}"\n'

    reading = read("user,item,rating,note\n" + pair * 10_000)

    assert (len(reading.rows), reading.bad) == (10_000, 10_000)


def test_only_the_first_bad_rows_are_shown_and_none_can_steer_the_terminal(read):
    reading = read("user,item,rating,\x1b[2J\n" + "u,i,\x1b[2J,\n" * 3000)

    assert "0 good rows, 3,000 bad" in reading.report
    assert reading.report.count("  line ") == 10
    assert "\x1b" not in reading.report


def test_a_comma_that_could_mark_thousands_takes_a_flag(read):
    content = "user;item;rating\nu;i;1,234\n"

    assert "--decimal-comma" in read(content, scale="0,2000").report
    assert read(content, decimal_comma=True).column("rating") == [1.234]


def test_zero_is_a_rating_and_na_is_an_id_unless_it_is_named_as_null(read):
    content = "user,item,rating\nNA,i,0\n"

    assert read(content, scale="0,10").column("user_id") == ["NA"]
    assert read(content, scale="0,10", null=("NA",)).bad == 1


@pytest.mark.parametrize(
    ("written", "ids"),
    [
        (["101.0", "7", "-3.0", "007"], ["101", "7", "-3", "007"]),
        (["1.0", "1.5"], ["1.0", "1.5"]),
        (["2.0", "beta", "gamma"], ["2.0", "beta", "gamma"]),
        (["12E45", "1e5"], ["12E45", "1e5"]),
    ],
)
def test_a_point_is_dropped_only_from_a_column_of_whole_numbers(read, written, ids):
    content = "user,item,rating\n" + "".join(f"{cell},i,3\n" for cell in written)

    assert read(content).column("user_id") == ids


@pytest.mark.parametrize(
    "cell", ["4.00638E+12", "4,00638E+12", "4E+12", "1.2345678901234568e+17", f"{2**53}.0"]
)
def test_an_id_that_has_lost_digits_is_a_bad_row(read, cell):
    reading = read(f"user;item;rating\nu;{cell};3\nu;4006381333931;3\n")

    assert reading.column("item_id") == ["4006381333931"]
    assert f"line 2: item_id: '{cell}' has lost digits" in reading.report


def test_a_spreadsheets_error_is_not_an_id(read):
    assert read("user,item,rating\nu,#N/A,3\nu,#1,3\n").column("item_id") == ["#1"]


def test_a_time_column_that_was_not_recognised_is_pointed_out(read):
    assert "not used: 'when'" in read("user,item,rating,when\nu,i,3,1700000000\n").report


def test_taken_is_read_as_people_write_it(read):
    cells = ["1", "0", "TRUE", "no", "1.0", "", "perhaps"]

    reading = read("user,item,clicked\n" + "".join(f"u,i,{c}\n" for c in cells), "recommendations")

    assert (reading.column("taken"), reading.bad) == ([True, False, True, False, True, None], 1)


def test_a_flag_makes_every_row_a_take_but_overrules_no_column(read):
    text = "user,item,clicked\nu,i,0\nu,j,\n"

    with pytest.raises(RecallstreamError, match=r"'clicked' says .* --map taken="):
        read(text, "recommendations", taken=True)
    reading = read(text, "recommendations", taken=True, mapping=(("taken", ""),))

    assert reading.column("taken") == [True, True]


def test_json_lines_keep_rare_keys_and_leave_out_other_kinds_of_event(read):
    plain = '{"user_id": 7, "item_id": "a"}\n'
    rare = '{"user_id": 7.0, "item_id": "a", "taken": true, "item": {"text": "tea"}}\n'
    other = '{"type": "feedback", "user_id": 7, "item_id": "a"}\n'

    reading = read(plain * 3000 + rare + other + "[1]\n{cut", "recommendations")

    assert reading.rows[-1] == {
        "user_id": "7",
        "item_id": "a",
        "taken": True,
        "item": {"text": "tea"},
        "time": 3001,
    }
    assert reading.bad == 3
    assert "line 3004: is not a JSON object" in reading.report
