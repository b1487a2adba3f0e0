import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from bot.metrics.server import MOST_CLIENTS
from bot.metrics.settings import MetricsSettings
from bot.settings import loading
from bot.settings.loading import SettingsError
from tests.rig.machine import wait_for
from tests.rig.metrics import free_port, get, samples


def listen(machine, address):
    machine.configure(f"[metrics]\nlisten = {address!r}\n[actions.job]\ncommand = ['false']")


def ports_of(service):
    sockets = psutil.Process(service.pid).net_connections()
    return [one.laddr.port for one in sockets if one.status == psutil.CONN_LISTEN]


def diagnosis(machine):
    [found] = [f for f in machine.json("doctor")["findings"] if f["check"] == "metrics"]
    return found


def test_unasked_no_port_is_open_and_the_library_is_not_loaded(machine):
    machine.env["PYTHONPROFILEIMPORTTIME"] = "1"
    assert ports_of(machine.serve()) == []
    imported = machine.log + machine.run("--help").stderr + machine.run("doctor").stderr
    assert "bot.service.wiring" in imported
    assert "prometheus_client" not in imported


def test_the_port_serves_what_happens_and_follows_the_settings(machine):
    listen(machine, f"127.0.0.1:{(port := free_port())}")
    service = machine.serve()
    machine.ask("/run job", "failed")
    machine.drain()

    answer = wait_for(lambda: get(port))
    assert answer.headers["content-type"].startswith("text/plain; version=0.0.4")
    assert samples(answer.text)["runs_total job failed"] == 1
    assert samples(answer.text)["last_good_poll_timestamp_seconds"] > time.time() - 600
    assert get(port, "/favicon.ico").status_code == 404

    listen(machine, other := free_port())
    wait_for(lambda: ports_of(service) == [other])
    assert get(other).status_code == 200
    machine.configure()
    wait_for(lambda: ports_of(service) == [])


def test_a_port_in_use_is_told_once_stops_nothing_and_is_taken_when_free(machine, api):
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        port = other_program.getsockname()[1]
        listen(machine, port)
        cause = f"metrics.listen: cannot listen on 127.0.0.1:{port}: the port is in use"
        assert (found := diagnosis(machine))["text"] == cause
        assert found["level"] == "error"
        first = machine.serve()
        api.wait_message(cause, "Choose another port")
        machine.drain()
        first.terminate()
        first.wait()
        machine.serve()
        machine.ask("/run job", "failed")
        machine.ask("/status", "1 fault", "the port for metrics is broken", "the port is in use")
        assert diagnosis(machine) == found
        assert f"{cause}. Choose another port" in machine.log

    api.wait_message("all clear", f"127.0.0.1:{port}")
    assert get(port).status_code == 200
    assert len(api.matching(cause, "Choose another port")) == 1
    assert machine.problems() == [("failing", "job")]
    assert diagnosis(machine)["level"] == "ok"


def test_idle_rude_and_eager_clients_keep_out_neither_a_scrape_nor_an_alert(machine):
    listen(machine, port := free_port())
    service = machine.serve()
    wait_for(lambda: get(port))
    with ExitStack() as stack:
        for number in range(3 * MOST_CLIENTS):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            client.sendall([b"", b"GET /metr", b"\x16\x03\x01\r\n\r\n"][number % 3])
        assert get(port).status_code == 200
        wait_for(lambda: psutil.Process(service.pid).num_fds() < 2 * MOST_CLIENTS)
        with ThreadPoolExecutor(8) as pool:
            scrapes = pool.map(get, [port] * 24)
            machine.ask("/run job", "failed")
            assert {scrape.status_code for scrape in scrapes} == {200}
    assert "Traceback" not in machine.log


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("127.0.0.1:9464", "127.0.0.1:9464"),
        (9464, "127.0.0.1:9464"),
        ("9464", "127.0.0.1:9464"),
        (":9464", "0.0.0.0:9464"),
        ("localhost:1", "localhost:1"),
        ("[::1]:9464", "[::1]:9464"),
    ],
)
def test_an_address_is_read_from_the_file_or_a_variable(machine, monkeypatch, written, meant):
    listen(machine, written)
    assert str(loading.load(machine.file).of(MetricsSettings).metrics.listen) == meant
    machine.configure()
    monkeypatch.setenv("RUNVIGIL_METRICS__LISTEN", str(written))
    assert str(loading.load(machine.file).of(MetricsSettings).metrics.listen) == meant


@pytest.mark.parametrize(
    "written",
    ["", "localhost", "127.0.0.1", ":0", ":65536", "http://a:1", "::1:9464", "a..b:1", "[a..b]:1"],
)
def test_what_is_no_address_is_refused(machine, written):
    listen(machine, written)
    with pytest.raises(SettingsError, match=r"metrics\.listen: write a host and a port"):
        loading.load(machine.file)


def test_a_table_that_is_added_to_a_running_service_opens_the_port(machine):
    service = machine.serve()
    listen(machine, port := free_port())
    wait_for(lambda: ports_of(service) == [port])


def test_a_port_in_use_ends_as_a_fault_if_its_table_goes_while_the_service_is_down(machine, api):
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        listen(machine, other_program.getsockname()[1])
        first = machine.serve()
        api.wait_message("the port is in use")
        machine.drain()
        first.terminate()
        first.wait()
    machine.configure()
    machine.serve()
    api.wait_message("all clear: metrics are no longer asked for")
    assert machine.problems() == []
