"""Runs a Retrain in a process of its own, or in this one as a rank of torchrun."""

import multiprocessing
import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, cast

from greyzone.domain.errors import Refusal
from greyzone.domain.processes import exit_with_parent
from greyzone.domain.runs import RunReport, Step
from greyzone.tasks.registry import TASKS

_UNCHANGED = "No model or label was changed."
_POLL_S = 0.2


def under_torchrun() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) > 1


def train_in_worker(
    workspace: Path, task: str, from_scratch: bool, draft: Path, tell: Callable[[Step], None]
) -> RunReport:
    """`tell` is called several times a second, and may raise to cancel."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    worker = context.Process(
        target=_work, args=(workspace, task, from_scratch, draft, theirs), name="retrain", daemon=True
    )
    worker.start()
    theirs.close()
    message: Any = Step(0, "Starting")
    try:
        while isinstance(message, Step):
            tell(message)
            message = ours.recv() if ours.poll(_POLL_S) else Step(message.share_done, message.stage)
    except EOFError:
        raise Refusal(f"Training stopped unexpectedly, perhaps for lack of memory. {_UNCHANGED}") from None
    finally:
        worker.kill()
        worker.join()
        ours.close()
    if isinstance(message, Exception):
        raise message
    return message


def _work(workspace: Path, task: str, from_scratch: bool, draft: Path, parent: Connection) -> None:
    exit_with_parent()
    try:
        with _only_retrain(workspace):
            import torch

            from greyzone.training import run

            torch.set_num_threads(max(1, torch.get_num_threads() - 1))  # One core stays with the reader.
            job = run.prepare(workspace, TASKS[task], from_scratch, parent.send)
            result = run.train(job, parent.send)
            report = result if isinstance(result, RunReport) else run.write_draft(job, result, draft)
        parent.send(report)
    except Refusal as error:
        parent.send(error)
    except OSError as error:
        parent.send(Refusal(f"The new model could not be saved: {error.strerror or error}. {_UNCHANGED}"))
    except Exception:
        parent.send(RuntimeError(traceback.format_exc()))


@contextmanager
def _only_retrain(workspace: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        with FileLock(workspace / "retrain.lock", timeout=0):
            yield
    except Timeout:
        raise Refusal("Another Retrain is running in this workspace. Wait for it to end.") from None


def train_as_rank(
    workspace: Path, task: str, from_scratch: bool, draft: Path | None, tell: Callable[[Step], None]
) -> RunReport:
    """Rank 0, which has the `draft`, alone reads and writes the workspace, and sends the others the cases."""
    import torch
    from torch import distributed

    from greyzone.training import run

    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
    try:
        with _only_retrain(workspace) if draft else nullcontext():
            jobs = [run.prepare(workspace, TASKS[task], from_scratch, tell) if draft else None]
            distributed.broadcast_object_list(jobs)
            job = cast(run.Job, jobs[0])
            result = run.train(job, tell)
            if isinstance(result, RunReport):
                return result
            return run.write_draft(job, result, draft) if draft else result.report
    finally:
        distributed.destroy_process_group()
