"""The hospital's archives: which are known, searching one, and retrieving from it."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QObject, Signal

from greyzone.domain.errors import Refusal
from greyzone.domain.worklist import WorklistRow
from greyzone.exchange.pacs.archive import Query, RemoteStudy
from greyzone.exchange.pacs.nodes import Node, read_nodes
from greyzone.usecases import pacs
from greyzone.usecases.desk import Progress
from greyzone.usecases.importing import ImportReport
from greyzone_app.state.context import Context
from greyzone_app.state.intake import Intake
from greyzone_app.state.lanes import Stopped


class Archives(QObject):
    changed = Signal()
    found = Signal(list, bool)
    refused = Signal(str)

    def __init__(self, context: Context, intake: Intake) -> None:
        super().__init__(context)
        self._context, self._intake = context, intake
        self._search = 0
        self.nodes: dict[str, Node] = {}
        context.exchange.run(lambda: read_nodes(context.desk.folder), self._take)

    @property
    def chosen(self) -> Node | None:
        return self.nodes.get(self._context.preferences.text("archive")) or next(iter(self.nodes.values()), None)

    def choose(self, name: str) -> None:
        self._context.preferences.remember("archive", name)

    def add(self, node: Node, password: str | None) -> None:
        self.choose(node.name)
        self._configure(lambda: pacs.add_node(self._context.desk, node, password))

    def remove(self, name: str) -> None:
        self._configure(lambda: pacs.remove_node(self._context.desk, name))

    def search(self, node: Node, query: Query) -> None:
        self.stop_searching()
        search = self._search

        def go_on(*_: object) -> None:
            if search != self._search or self._context.closing:
                raise Stopped

        def show(result: tuple[list[RemoteStudy], bool]) -> None:
            if search == self._search:
                self.found.emit(*result)

        def fail(error: Refusal) -> None:
            if search == self._search:
                self._refuse(error)

        self._context.exchange.run(lambda: pacs.find(node, query, go_on), show, fail)

    def stop_searching(self) -> None:
        self._search += 1

    def retrieve(self, node: Node, study_uids: Sequence[str]) -> None:
        self._intake.take_in(lambda progress: pacs.retrieve(self._context.desk, node, study_uids, progress))

    def retrieve_priors(self, node: Node, row: WorklistRow) -> None:
        def work(progress: Progress) -> ImportReport:
            return pacs.retrieve_priors(self._context.desk, node, row.patient_id, progress)

        self._intake.take_in(work)

    def _configure(self, change: Callable[[], object]) -> None:
        def work() -> dict[str, Node]:
            change()
            return read_nodes(self._context.desk.folder)

        self._context.exchange.run(work, self._take, self._refuse)

    def _take(self, nodes: dict[str, Node]) -> None:
        self.nodes = nodes
        self.changed.emit()

    def _refuse(self, error: Refusal) -> None:
        self.refused.emit(str(error))
