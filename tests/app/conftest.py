import threading

import pytest

from support.driver import Driver


@pytest.fixture
def start(qtbot, tmp_path):
    """Starts the app on one workspace; calling it again is a restart."""
    threads, started = set(threading.enumerate()), []

    def restart():
        if started:
            started.pop().close()
        started.append(Driver(qtbot, tmp_path / "workspace"))
        return started[0]

    yield restart
    for driver in started:
        driver.close()
    assert set(threading.enumerate()) <= threads
