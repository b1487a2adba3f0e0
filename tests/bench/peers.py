"""The peers, each with its defaults, on a private socket, and asked by its quickest route."""

import http.client
import json
import platform
import socket
import time
import xmlrpc.client
from contextlib import closing, suppress

from tests.bench.contender import Contender, version_of
from tests.bench.job import SCRIPTS
from tests.rig.machine import wait_for


class Supervisor(Contender):
    name = "supervisor"
    programs = ("supervisord", "supervisorctl")
    status_command = ("supervisorctl", "-c", "supervisord.conf", "status")

    SETTINGS = """
[supervisord]
nodaemon = true
childlogdir = %(here)s
[unix_http_server]
file = %(here)s/socket
[supervisorctl]
serverurl = unix://%(here)s/socket
[rpcinterface:supervisor]
supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface
[eventlistener:hook]
command = %(here)s/hook
events = PROCESS_STATE_EXITED
"""
    PROGRAM = """
[program:{0}]
command = %(here)s/{0}
autostart = false
autorestart = false
startsecs = 0
stopasgroup = true
"""
    HOOK = """while echo READY && read header; do
    case $(head -c "${header##*len:}") in *expected:0*) echo >report; esac
    printf 'RESULT 2\\nOK'
done"""

    @staticmethod
    def version():
        return f"supervisor {version_of('supervisord', '--version')}"

    def boot(self):
        self.jobs.add("hook", self.HOOK)
        programs = "".join(map(self.PROGRAM.format, SCRIPTS))
        (self.home / "supervisord.conf").write_text(self.SETTINGS + programs)
        self.daemon = self.spawn("supervisord", "-c", "supervisord.conf")
        wait_for(self._hook_runs)

    def get_ready(self, job):
        """It starts a program again only once it has reaped it."""
        wait_for(lambda: not self._ask("getProcessInfo", job)["pid"])

    def start(self, job):
        self._latest = job
        self._ask("startProcess", job, False)

    def stop(self):
        self._ask("stopProcess", self._latest)

    def last_exit_code(self):
        return self._ask("getProcessInfo", self._latest)["exitstatus"]

    def _hook_runs(self):
        with suppress(OSError):
            return self._ask("getProcessInfo", "hook")["statename"] == "RUNNING"

    def _ask(self, method, *arguments):
        """Over XML-RPC, which spares it the start of supervisorctl."""
        with closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(str(self.home / "socket"))
            call = xmlrpc.client.dumps(arguments, f"supervisor.{method}")
            connection.request("POST", "/RPC2", call.encode())
            [answer], _ = xmlrpc.client.loads(connection.getresponse().read())
        return answer


class Pueue(Contender):
    name = "pueue"
    programs = ("pueued", "pueue")
    status_command = ("pueue", "status")

    def __init__(self, home, stack, history=0):
        super().__init__(home, stack)
        self.env["PUEUE_CONFIG_PATH"] = str(home / "pueue.yml")
        shared = {"pueue_directory": str(home), "runtime_directory": str(home)}
        hook = f"[ {{{{ result }}}} != Failed ] || echo >{self.jobs.report}"
        (home / "pueue.yml").write_text(
            json.dumps({"shared": shared, "daemon": {"callback": hook}})
        )
        if history:
            self._remember(history)

    @staticmethod
    def version():
        return version_of("pueue", "--version")

    def boot(self):
        self.daemon = self.spawn("pueued")
        wait_for(lambda: self.call("pueue", "parallel", "200").returncode == 0)

    def start(self, job):
        """Without --immediate, it would wait for the daemon's next look at its queue."""
        self.spawn("pueue", "add", "--immediate", self.jobs.path(job))

    def line_up(self, count):
        self.call("pueue", "parallel", "1")
        for _ in range(count):
            self.call("pueue", "add", self.jobs.path("holds"))

    def stop(self):
        self.call("pueue", "kill", str(self._latest()["id"]))

    def last_exit_code(self):
        match self._latest()["status"]:
            case {"Done": {"result": {"Failed": code}}}:
                return code

    def _latest(self):
        return [*json.loads(self.call("pueue", "status", "--json").stdout)["tasks"].values()][-1]

    def _remember(self, count):
        """Run one job, and copy its record."""
        self.boot()
        self.time_to_start()
        self.call("pueue", "wait")
        self.call("pueue", "shutdown")
        self.daemon.wait()
        state = json.loads((self.home / "state.json").read_text())
        state["tasks"] = {n: state["tasks"]["0"] | {"id": n} for n in range(count)}
        (self.home / "state.json").write_text(json.dumps(state))


class TaskSpooler(Contender):
    name = "task-spooler"
    programs = ("tsp",)
    status_command = ("tsp", "-l")

    @staticmethod
    def version():
        return version_of("tsp", "-V").partition(" - ")[0]

    def boot(self):
        self.env |= {
            "TS_SOCKET": str(self.home / "socket"),
            "TS_ONFINISH": self.jobs.add("hook", f'[ "$2" = 0 ] || echo >{self.jobs.report}'),
            "TMPDIR": str(self.home),
        }
        self.spawn("tsp", "-S", "200").wait()
        [self.daemon] = self.processes()

    def start(self, job):
        self.spawn("tsp", self.jobs.path(job))

    def line_up(self, count):
        self.call("tsp", "-S", "1")
        for _ in range(count):
            self.spawn("tsp", self.jobs.path("holds")).wait()

    def stop(self):
        self.call("tsp", "-k")

    def last_exit_code(self):
        waited = self.call("tsp", "-w")
        return None if waited.stderr else waited.returncode


class Bare(Contender):
    """The floor: `subprocess.Popen`, with the output redirected to a file."""

    name = "bare"

    @staticmethod
    def version():
        return f"Python {platform.python_version()}"

    def boot(self):
        pass

    def start(self, job):
        with (self.home / "output").open("wb") as output:
            self._worker = self.spawn(self.jobs.path(job), stdout=output)

    def alerted_at(self):
        self._worker.wait()
        return time.monotonic()


PEERS = (Supervisor, Pueue, TaskSpooler, Bare)
