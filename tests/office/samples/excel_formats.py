"""Excel's number formats. Each value is compared on the line of its label.

The formats that follow the reader's region, such as the built-in short date, are left out:
no one rendering of them is right.
"""

from __future__ import annotations

from . import sample
from .package import Package
from .workbooks import Workbook, formatted

# 2031-03-04 15:06:07, in days from the start of 1900.
MOMENT = 47911 + (15 * 3600 + 6 * 60 + 7) / 86400


@sample(same_lines=True, shows=[r"3\.14\b.*3\.14159", r"1,234,568.*1,?234,?567\.891"])
def decimals_and_thousands() -> Package:
    return formatted(
        [
            ("rounded", 3.14159, "0.00"),
            ("grouped", 1234567.891, "#,##0"),
            ("padded", 7.5, "0.000"),
            ("half", 2.5, "0"),
            ("binary half", 1.005, "0.00"),
            ("negative", -4821.6, "#,##0.00"),
            ("optional", 0.75, "#.##"),
            ("aligned", 18.2, "???.???"),
            ("thousands", 86400, '#,##0,"K"'),
            ("millions", 5250000, '0.00,,"M"'),
            ("plain", 0.1 + 0.2, "General"),
            ("whole", 90210, "General"),
            ("builtin", 6543.2, 4),
        ]
    )


@sample(same_lines=True)
def percentages_and_currencies() -> Package:
    accounting = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'
    return formatted(
        [
            ("share", 0.125, "0.0%"),
            ("builtin", 0.07, 9),
            ("fall", -0.0342, 10),
            ("growth", 12.5, "#,##0%"),
            ("dollars", 1999.5, '"$"#,##0.00'),
            ("debt", -64, "\\$#,##0"),
            ("pounds", 480, "[$£-809]#,##0.00"),
            ("euros", 75.25, "#,##0.00\\ [$€-1]"),
            ("yen", 31500, "[$¥-411]#,##0"),
            ("francs", 218, "[$CHF]\\ 0.00"),
            ("credit", 8123.4, accounting),
            ("debit", -952.1, accounting),
            ("nil", 0, accounting),
        ]
    )


@sample(same_lines=True)
def sections_and_conditions() -> Package:
    sections = '+0.0;[Red]\\(0.0\\);"none";"note "@'
    sizes = '[>=1000000]0.0,,"M";[>=1000]0.0,"k";0'
    return formatted(
        [
            ("gain", 6.5, sections),
            ("loss", -8.5, sections),
            ("zero", 0, sections),
            ("text", "pending", sections),
            ("large", 7300000, sizes),
            ("middle", 4100, sizes),
            ("small", 62, sizes),
            ("switch", 1, '"Yes";"Yes";"No"'),
            ("coloured", -19, "[Blue]0;[Red]-0"),
            ("arrow", -0.23, "▲0%;▼0%"),
            ("builtin", -5706, 37),
        ]
    )


@sample(same_lines=True)
def fractions_exponents_and_masks() -> Package:
    return formatted(
        [
            ("mixed", 2.75, "# ?/?"),
            ("closest", 0.3125, "??/??"),
            ("eighths", 5.5, "# ?/8"),
            ("scientific", 602000000, "0.00E+00"),
            ("tiny", 0.000047, "0.0E+00"),
            ("engineering", 33000, "##0.0E+0"),
            ("postcode", 2134, "00000"),
            ("telephone", 2025550143, "\\(000\\)\\ 000\\-0000"),
            ("order", 58, '"PO-"0000'),
            ("dose", 50, '0" µg"'),
            ("frost", -12, '0.0"°C"'),
            ("general unit", 9.25, 'General" kg"'),
            ("digits as text", "007", "@"),
        ]
    )


@sample(same_lines=True)
def dates() -> Package:
    return formatted(
        [
            ("standard", 47911, "yyyy\\-mm\\-dd"),
            ("british", 47912, "dd/mm/yyyy"),
            ("american", 47913, "m/d/yy"),
            ("german", 47914, "dd\\.mm\\.yyyy"),
            ("long", 47915, "dddd\\,\\ mmmm\\ d\\,\\ yyyy"),
            ("short", 47950, "ddd\\ d\\ mmm"),
            ("month", 47990, "mmm\\-yy"),
            ("initial", 48100, "mmmmm"),
            ("french", 48060, "[$-40C]d\\ mmmm\\ yyyy"),
            ("japanese", 48200, 'yyyy"年"m"月"d"日"'),
            ("leap", 36585, "d\\ mmmm\\ yyyy"),
        ]
    )


@sample(same_lines=True)
def times_and_durations() -> Package:
    return formatted(
        [
            ("stamp", MOMENT, "yyyy\\-mm\\-dd\\ hh:mm:ss"),
            ("afternoon", MOMENT, "h:mm\\ AM/PM"),
            ("midnight", 0, "h:mm:ss\\ AM/PM"),
            ("morning", 0.34375, "hh:mm"),
            ("hours", 1.5625, "[h]:mm"),
            ("minutes", 0.0625, "[mm]:ss"),
            ("seconds", 0.125, "[s]"),
            ("lap", 83.45 / 86400, "mm:ss.00"),
            ("worded", 0.40625, 'h" h "mm" min"'),
        ]
    )


@sample(same_lines=True)
def dates_from_1904() -> Package:
    return formatted(
        [
            ("opened", 40000, "yyyy\\-mm\\-dd"),
            ("closed", 41234.75, "d\\ mmm\\ yyyy\\ hh:mm"),
        ],
        date_1904=True,
    )


@sample(same_lines=True)
def conditional_number_format() -> Package:
    book = Workbook()
    sheet = book.sheet(["Parcel", "Mass"], ["light", 640], ["heavy", 7200])
    tonnes = book.add_format({"num_format": '0.0," t"'})
    rule = {"type": "cell", "criteria": ">", "value": 1000, "format": tonnes}
    sheet.conditional_format("B2:B3", rule)
    return book.package()
