"""Users' CSV and xlsx tables, read as people save them and written so that text stays text.

>>> table = read_table("labels.csv", [PATH, GRADE, SUBJECT])
>>> scans = table.parse(lambda row: (table.existing_path(row["path"]), parse_grade(row["grade"])))
"""

from bapl.tables.columns import GRADE, PATH, SERIES, SUBJECT, TRACER, Column, parse_grade, parse_number, parse_tracer
from bapl.tables.labels import set_label
from bapl.tables.sheets import TABLE_SUFFIXES, write_csv
from bapl.tables.table import Row, Table, read_table

__all__ = [
    "GRADE",
    "PATH",
    "SERIES",
    "SUBJECT",
    "TABLE_SUFFIXES",
    "TRACER",
    "Column",
    "Row",
    "Table",
    "parse_grade",
    "parse_number",
    "parse_tracer",
    "read_table",
    "set_label",
    "write_csv",
]
