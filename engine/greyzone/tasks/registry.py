"""The tasks, by name. A new task is one folder and one entry here."""

from greyzone.tasks.brain.task import BrainTask
from greyzone.tasks.lung.task import LungTask
from greyzone.tasks.protocol import Task

TASKS: dict[str, Task] = {task.name: task for task in (LungTask(), BrainTask())}
