"""Rows are written as the standard library writes them."""

import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from bot.views.spreadsheet import lines

CELL = (
    st.none() | st.integers() | st.floats() | st.just("") | st.text('é ,"\r\n', max_size=4).map("a".__add__)
)


@given(st.lists(st.lists(CELL, max_size=3), max_size=3))
def test_rows_are_written_as_by_the_csv_module(rows):
    expected = io.StringIO()
    csv.writer(expected).writerows(rows)
    assert lines(rows) == expected.getvalue().encode()
