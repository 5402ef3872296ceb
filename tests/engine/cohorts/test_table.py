from dataclasses import replace

import pytest
from openpyxl import Workbook

from greyzone import Refusal
from greyzone.cohorts.table import read_table
from greyzone.domain.calls import Call
from greyzone.tasks.lung import LABEL_WORDS

CLEAN = """id,patient,image,x,y,z,label,age,sex,date,note
a,José,scans/a.nii,-1.5,20,3.25,malignant,61.5,F,2024-03-14,kept
b,007,scans/b.nii,,,,,,,2023-01-02,
"""


def read(tmp_path, content, name="cohort.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [replace(row, line=0) for row in read_table(tmp_path / name, LABEL_WORDS)]


def test_a_clean_table_reads_as_written(tmp_path):
    first, second = read(tmp_path, CLEAN)
    assert (first.patient, first.image, first.point_lps_mm) == ("José", tmp_path / "scans/a.nii", (-1.5, 20, 3.25))
    assert (first.label, first.age_years, first.sex, first.date, first.extra) == (
        Call.POSITIVE,
        61.5,
        "F",
        "2024-03-14",
        {"note": "kept"},
    )
    assert (second.patient, second.label, second.point_lps_mm, second.age_years) == ("007", None, None, None)


SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "a byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows encoding and paths": CLEAN.replace("/", "\\").encode("cp1252"),
    "other case, and spaces": CLEAN.replace("id,patient", " ID , Patient ")
    .replace("malignant", " Malignant ")
    .replace(",F,", ",female,"),
    "a title and empty rows": "Nodule cohort, 2024\n\n" + CLEAN.replace("\nb", "\n,,,\n\nb"),
    "day-first dates": CLEAN.replace("2024-03-14", "14/03/2024").replace("2023-01-02", "02/01/2023"),
    "named months": CLEAN.replace("2024-03-14", "14-Mar-2024").replace("2023-01-02", '"January 2, 2023"'),
    "month-first dates": CLEAN.replace("2024-03-14", "3/14/2024").replace("2023-01-02", "1/2/2023"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_reads_the_same(tmp_path, form):
    assert read(tmp_path, SAVED[form]) == read(tmp_path, CLEAN)


def test_a_workbook_reads_the_same(tmp_path):
    from datetime import date

    book = Workbook()
    book.active.append(["Cohort"])
    book.active.append(CLEAN.splitlines()[0].split(","))
    book.active.append(["a", "José", "scans/a.nii", -1.5, 20, 3.25, "malignant", 61.5, "F", date(2024, 3, 14), "kept"])
    book.active.append(["b", "007", "scans/b.nii", *[None] * 6, date(2023, 1, 2)])
    book.save(tmp_path / "book.xlsx")
    assert read(tmp_path, (tmp_path / "book.xlsx").read_bytes(), "cohort.xlsx") == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("malignant", "probably"), 'row 2: label "probably" is not one of'),
        (CLEAN.replace("malignant", "NA"), 'row 2: label "NA"'),
        (CLEAN.replace("2024-03-14", "03/04/2024"), "row 2: date .* day or the month first"),
        (CLEAN.replace("-1.5,20,3.25", '"1,234",20,3').replace("61.5", "61"), "row 2: x .* a decimal or a thousand"),
        (CLEAN.replace("3.25", ""), "row 2 needs all of x, y, z"),
        (CLEAN.replace("3.25", "inf"), "row 2: z .* not a number"),
        (CLEAN.replace("\nb", "\na"), "rows 2 and 3 have the same id"),
        (CLEAN.replace("kept", "one,two"), "row 2 has more cells"),
        ("id,patient,image,split\na,p,a.nii,train\nb,p,b.nii,test\n", 'patient "p" is in two splits'),
        ("id,patient,image,sex\na,p,a.nii,F\nb,p,b.nii,\nc,p,c.nii,male\n", "two sexes: F in row 2 and M in row 4"),
        ("name,file\na,b\n", "no row names the columns id and patient"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, content, message):
    with pytest.raises(Refusal, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["Feë Dârâ-Voçnümî", "Åsa Öström", "王小明"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, name):
    (path := tmp_path / "t.csv").write_text(f"id,patient,image\n1,{name},a.nii\n2,b,b.nii\n", encoding="utf-8")
    assert read_table(path, {})[0].patient == name
