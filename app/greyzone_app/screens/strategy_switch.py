"""The switch between the two strategies, with what was measured for the chosen one."""

from functools import partial

from PySide6.QtWidgets import QWidget

from greyzone.domain.calls import Strategy
from greyzone_app.screens.widgets import button, label, row, tooltip
from greyzone_app.state.app import AppState


class StrategySwitch(QWidget):
    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self.buttons = {s: button(s.caption, partial(state.set_strategy, s), checked=False) for s in Strategy}
        self._measured = label(tone="quiet")
        self.setLayout(row(self._measured, *self.buttons.values()))
        state.context.preferences.calls_changed.connect(self._refresh)
        state.review.opened.connect(self._refresh)
        state.models.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        chosen, card = self._state.context.preferences.strategy, self._state.review.card
        for strategy, switch in self.buttons.items():
            sensitivity, precision = card.sensitivity_and_precision(strategy)
            switch.setChecked(strategy is chosen)
            measured = (
                f"Calls {sensitivity:.0%} of positives positive; {precision:.0%} of its positive calls are right."
            )
            switch.setToolTip(tooltip(f"{measured}\nMeasured on {card.measured_on}. S switches."))
            if strategy is chosen:
                self._measured.setText(
                    f"{card.task.capitalize()}: sensitivity {sensitivity:.0%}, precision {precision:.0%} "
                )
