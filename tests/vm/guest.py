"""A Debian machine under emulation, driven as its owner through a login on a serial line."""

import json
import os
import select
import shlex
import subprocess
import time
from datetime import UTC, datetime, timedelta
from textwrap import dedent
from urllib.parse import urlsplit

from tests.rig.bot_api import OPERATOR
from tests.vm.disks import BUILT, make_disks

TIMEOUT = 900
"""Emulation is slow, and slower on a busy host."""
MEMORY_MB = 1024
QUICKER = "quiet cryptomgr.notests mitigations=off norandmaps nokaslr"
API_ADDRESS = "10.0.2.100:8081"
SETTINGS = ".config/runvigil/runvigil.toml"
DATABASE = ".local/state/runvigil/runvigil.db"
UNSENT = (
    "SELECT 1 FROM outbox WHERE sent_revision < revision UNION"
    " SELECT 1 FROM problems LEFT JOIN told ON problem = id AND channel = ''"
    " WHERE told.revision IS NOT problems.revision OR in_doubt"
)


def wait_for(condition):
    """Return the first true value of `condition()`. It asks seldom, to leave the guest its CPU."""
    give_up = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < give_up, f"never came true: {condition.__code__}"
        time.sleep(1)
    return value


class Guest:
    """Its network holds the tests' Bot API server and nothing else. Paths start at its home."""

    def __init__(self, folder, api):
        self.api = api
        self.console = folder / "console.log"
        self.witness = folder / "witness.log"
        """What the guest writes to /dev/ttyS2. No power cut loses it, and it syncs no disk."""
        self._disks = make_disks(folder)
        self._qemu = None
        self._unread = b""
        self._is_logged_in = False

    # Power

    def boot(self, hours_later=0):
        """Switch it on. Nobody logs in until a command is run."""
        assert self._qemu is None, "it is on"
        self._note("power on")
        with self.witness.open("a") as log:
            print(file=log)  # A cut may have left half a line.
        forward = f"guestfwd=tcp:{API_ADDRESS}-cmd:socat - TCP:{urlsplit(self.api.url).netloc}"
        clock = datetime.now(UTC) + timedelta(hours=hours_later)
        options = [
            ("-rtc", f"base={clock:%Y-%m-%dT%H:%M:%S}"),
            ("-accel", "tcg"),
            ("-m", MEMORY_MB),
            ("-display", "none"),
            ("-kernel", BUILT / "root/vmlinuz"),
            ("-append", f"root=/dev/nvme0n1 rootwait console=ttyS0 panic=-1 {QUICKER}"),
            ("-device", "nvme,serial=guest"),
            *(("-drive", f"id={d.stem},file={d},format=raw,if=none") for d in self._disks),
            *(("-device", f"nvme-ns,drive={disk.stem}") for disk in self._disks),
            ("-nic", f"user,model=virtio-net-pci,restrict=on,{forward}"),
            ("-device", "virtio-rng-pci"),
            ("-chardev", f"file,id=console,path={self.console},append=on"),
            ("-serial", "chardev:console"),
            ("-chardev", "stdio,id=login,signal=off"),
            ("-serial", "chardev:login"),
            ("-chardev", f"file,id=witness,path={self.witness},append=on"),
            ("-serial", "chardev:witness"),
        ]
        self._qemu = subprocess.Popen(
            ["nice", "-n", "5", "qemu-system-x86_64", "-nodefaults", "-no-reboot"]
            + [str(word) for option in options for word in option],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def cut_power(self):
        """All that the guest has not handed to its disks is lost."""
        if self._qemu:
            with self._qemu:
                self._qemu.kill()
        self._qemu, self._unread, self._is_logged_in = None, b"", False

    def reboot(self):
        """Shut down in good order, and switch on again."""
        self._request("sudo systemctl reboot", "")
        self._qemu.communicate(timeout=TIMEOUT)
        self.cut_power()
        self.boot()

    # The owner's shell

    def run(self, script, stdin=""):
        self._request(script, stdin)
        self._read_through(b"answer ")
        return subprocess.CompletedProcess(script, *json.loads(self._read_through(b"\n")))

    def sh(self, script, stdin=""):
        """The output of a script that must succeed."""
        done = self.run(f"set -e\n{script}", stdin)
        assert done.returncode == 0, f"{script}: exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done.stdout

    def write(self, path, text):
        self.sh(f"cat > {path}.draft; sync {path}.draft; mv {path}.draft {path}; sync", text)

    def wait_until(self, script):
        wait_for(lambda: self.run(script).returncode == 0)

    def _request(self, script, stdin):
        if not self._is_logged_in:
            self._log_in()
        self._type(json.dumps({"script": script, "stdin": stdin}))

    def _log_in(self):
        self._read_through(b"login: ")
        self._type("owner")
        self._read_through(b"$ ")
        self._type("exec python3 /home/agent.py")
        self._read_through(b"agent is ready")
        self._is_logged_in = True

    def _type(self, line):
        self._note(line[:200])
        self._qemu.stdin.write(f"{line}\n".encode())
        self._qemu.stdin.flush()

    def _note(self, event):
        with self.console.open("a") as log:
            print(time.strftime("%X"), event, file=log)

    def _read_through(self, mark):
        give_up = time.monotonic() + TIMEOUT
        while mark not in self._unread:
            line, left = self._qemu.stdout.fileno(), max(0, give_up - time.monotonic())
            more = os.read(line, 65536) if select.select([line], [], [], left)[0] else b""
            assert more, f"no {mark} after {self._unread[-500:]}: see {self.console}"
            self._unread += more
        before, _, self._unread = self._unread.partition(mark)
        return before

    # runvigil

    def set_up(self):
        """Do as docs/guides/setup.md says, and keep what each step printed."""
        self.sh("sudo loginctl enable-linger owner")
        flags = f"--token-stdin --operator {OPERATOR} --api-url http://{API_ADDRESS}"
        self.said_by_init = self.sh(f"runvigil init {flags}", self.api.token)
        self.modes_after_init = self.sh(f"stat -c %a {SETTINGS} $(dirname {SETTINGS})/.env").split()
        self.said_by_install = self.sh("runvigil service --install")
        self._first_settings = self.sh(f"sync; cat {SETTINGS}")
        self.api.wait_polling(TIMEOUT)

    def configure(self, tables=""):
        """Put these tables after the `[telegram]` that `init` wrote, and have them reloaded."""
        self.write(SETTINGS, self._first_settings.partition("[status_push]")[0] + dedent(tables))
        self.api.say("hello")  # The service looks at its settings before it takes any message.
        self.api.wait_confirmed(TIMEOUT)
        wait_for(lambda: not self.rows(UNSENT))
        assert not self.api.matching("settings were not reloaded")

    def json(self, *args):
        done = self.run(shlex.join(["runvigil", *args, "--json"]))
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def record(self, run_id):
        return self.json("status", "--id", run_id)["records"][0]

    def rows(self, sql):
        """From the store, read in the guest."""
        script = (
            "import json, sqlite3, sys;"
            f"print(json.dumps(sqlite3.connect('{DATABASE}').execute(sys.argv[1]).fetchall()))"
        )
        return json.loads(self.sh(shlex.join(["python3", "-c", script, sql])))

    def drain(self):
        """Wait until every run has ended, and the service has heard and said all there is."""
        self.api.wait_confirmed(TIMEOUT)
        unfinished = f"SELECT 1 FROM runs WHERE completed_at IS NULL UNION {UNSENT}"
        wait_for(lambda: not self.rows(unfinished))

    def told(self, *fragments, after=0):
        return self.api.wait_message(*fragments, after=after, timeout=TIMEOUT)

    def ask(self, text, *expected):
        """Say something in chat, and return the next new message that holds all of `expected`."""
        seen = len(self.api.messages)
        self.api.say(text)
        return self.told(*expected, after=seen)


def action(name, script, keys=""):
    """The table of an action that runs a shell script in the owner's home."""
    command = json.dumps(["sh", "-c", script])
    return f'\n[actions.{name}]\ncommand = {command}\ncwd = "~"\n{dedent(keys)}\n'
