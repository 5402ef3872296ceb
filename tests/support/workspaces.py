import csv

import numpy as np

from greyzone.tasks.registry import TASKS
from greyzone.usecases.intake import import_paths

WORDS = ("negative", "unsure", "positive")


def write_table(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def strict_brain_table(path, labelled=240, unlabelled=60):
    """Synthetic volumes, labelled by a reader who calls atrophy far sooner than the bundled model does."""
    random, rows = np.random.default_rng(0), []
    for k in range(labelled + unlabelled):
        side_mm3 = round(random.uniform(2400, 5000))
        label = WORDS[2 - np.digitize(side_mm3 + random.normal(0, 150), (3600, 4400))] if k < labelled else ""
        rows.append(
            {
                "id": k,
                "patient": f"synthetic-{k}",
                "left_mm3": side_mm3,
                "right_mm3": side_mm3,
                "icv_mm3": 1450000,
                "age": 72,
                "sex": "F",
                "label": label,
            }
        )
    return write_table(path, rows)


def lidc_rows(data):
    """With absolute paths, and without the split."""
    folder = data / "lidc-nodules"
    rows = csv.DictReader((folder / "cohort.csv").read_text().splitlines())
    return [row | {"image": folder / row["image"], "mask": folder / row["mask"], "split": ""} for row in rows]


def made_up_visits(data, every):
    """Made-up patients, sites and three visits each, over real crops."""
    return [
        row | {"patient": k // 3, "lesion": 1, "date": f"202{k % 3}-01-01", "site": "AB"[k // 3 % 2]}
        for k, row in enumerate(lidc_rows(data)[::every])
    ]


def import_table(desk, table, task):
    report = import_paths(desk, [table], TASKS[task])
    assert not report.skipped
    return report
