"""Retrain's time and memory, and the training loop beside a standard MONAI one."""

import psutil
import torch
from scans import SCRATCH
from timing import duration, once

from greyzone.learning import udm
from greyzone.tasks.lung.call_network import NoduleNetwork
from greyzone.tasks.lung.features import call_inputs
from greyzone.training.bundled import lidc
from greyzone.training.fitting import Cases, Recipe, fit_udm, stacked
from greyzone.usecases.desk import Desk
from greyzone.usecases.retraining import retrain
from support import DATA
from support.workspaces import import_table, lidc_rows, write_table

EPOCHS = 3


def retraining():
    rows = lidc_rows(DATA)
    for count in (900, 222, 2220):
        table = [row | {"label": row["label"] * (k % 3 == 0)} for k, row in enumerate(rows[:count])]
        peaks = [0]

        def watch(_, peaks=peaks):
            peaks.append(
                sum(child.memory_info().rss for child in psutil.Process().children() if child.status() != "zombie")
            )

        with Desk(SCRATCH / f"retrain-{count}") as desk:
            import_table(desk, write_table(SCRATCH / "cohort.csv", table), "lung")
            taken_s, _ = once(lambda desk=desk: retrain(desk, "lung", from_scratch=False, tell=watch))
        yield (
            f"Retrain on {count // 3:,} labelled and {count // 3 * 2:,} unlabelled nodules",
            f"{duration(taken_s)}, {max(peaks) / 1e9:.2f} GB",
            "",
        )


def throughput():
    from monai import data, transforms

    nodules = lidc.read_nodules(DATA)
    inputs, labels = [call_inputs(nodule.sample) for nodule in nodules], [int(nodule.row.label) for nodule in nodules]
    cases = Cases(stacked(inputs), torch.tensor(labels), torch.ones(len(labels)))
    fit_udm(NoduleNetwork(), cases, Recipe(epochs=1))
    ours_s, _ = once(lambda: fit_udm(NoduleNetwork(), cases, Recipe(epochs=EPOCHS)))

    augment = transforms.Compose(
        [
            transforms.RandLambdad("patch", lambda patch: patch[[2, 1, 0, 5, 4, 3]], prob=0.5),
            transforms.RandFlipd("patch", prob=0.5, spatial_axis=1),
            transforms.RandAffined(
                "patch",
                prob=1,
                rotate_range=torch.pi,
                translate_range=(1, 1),
                scale_range=(0.1, 0.1),
                padding_mode="zeros",
            ),
        ]
    )
    items = [own | {"label": label} for own, label in zip(inputs, labels, strict=True)]
    loader = data.DataLoader(
        data.CacheDataset(items, augment, progress=False), batch_size=64, shuffle=True, drop_last=True
    )
    network, thresholds = NoduleNetwork(), udm.UdmThresholds()
    optimiser = torch.optim.AdamW([*network.parameters(), thresholds.predictive])

    def monai_loop():
        for batch in (batch for _ in range(EPOCHS) for batch in loader):
            loss = udm.nll(network(batch)[..., 0], batch["label"], thresholds()).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    peer_s, _ = once(monai_loop)
    ours, peer = (EPOCHS * len(labels) / taken_s for taken_s in (ours_s, peer_s))
    yield "Train the lung network", f"{ours:,.0f} cases a second", f"MONAI loop: {peer:,.0f} ({ours / peer:.1f}×)"
