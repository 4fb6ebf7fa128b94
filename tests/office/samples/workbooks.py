"""Workbooks from XlsxWriter, which writes what Excel does."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence

import xlsxwriter
from xlsxwriter.worksheet import Worksheet

from .package import Package

FIRST_SHEET = "xl/worksheets/sheet1.xml"


class Workbook(xlsxwriter.Workbook):
    def __init__(self, **options: bool) -> None:
        super().__init__(None, {"in_memory": True, **options})
        self.top_left = self.add_format({"align": "left", "valign": "top"})

    def sheet(self, *rows: Sequence[object], name: str | None = None) -> Worksheet:
        """Its columns are wide enough for any value, and fit on one page."""
        sheet = self.add_worksheet(name)
        sheet.set_column(0, 7, 30)
        sheet.fit_to_pages(1, 0)
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row, self.top_left)
        return sheet

    def package(self) -> Package:
        def save(file: io.BytesIO) -> None:
            self.filename = file
            self.close()

        return Package.saved_by(save, "xlsx")


def formatted(
    cases: Iterable[tuple[str, object, str | int]], **options: bool
) -> Package:
    """A row for each label, value and number format. A built-in format is given by its id."""
    book = Workbook(**options)
    sheet = book.sheet(["Case", "Shown"])
    sheet.set_column(1, 1, 45)
    for row, (label, value, code) in enumerate(cases, 1):
        sheet.write(row, 0, label)
        sheet.write(row, 1, value, book.add_format({"num_format": code}))
    return book.package()
