"""Servers of the tests' own, on loopback or on a socket in a temporary folder."""

import os
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.rig.machine import wait_for

SSHD = "/usr/sbin/sshd"


class _Files(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.server.failures:
            self.server.failures -= 1
            self.send_error(503)
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def web(folder):
    """It answers the next `failures` requests with 503."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=folder)) as server:
        server.failures, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def postgres(owner):
    programs = max(Path("/usr/lib/postgresql").iterdir(), key=lambda p: float(p.name)) / "bin"
    is_root = os.getuid() == 0  # The server refuses to run as root.
    as_its_user = "setpriv --reuid postgres --regid postgres --clear-groups" if is_root else ""
    owner.machine.program("pg_ctl", f'cd / && exec {as_its_user} {programs}/pg_ctl "$@"')
    with tempfile.TemporaryDirectory() as folder:
        if is_root:
            shutil.chown(folder, "postgres")
        data = Path(folder, "data")
        owner.machine.env |= {"PGHOST": folder, "PGUSER": "owner"}
        owner.sh(f"pg_ctl initdb -D {data} -o '--username owner --no-sync'")
        with (data / "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = ''\nunix_socket_directories = '{folder}'\n")
            settings.write("fsync = off\n")
        owner.sh(f"pg_ctl start -D {data} --log {data}/server.log")
        try:
            yield data
        finally:
            owner.sh(f"pg_ctl stop -D {data} --mode immediate || true")


@contextmanager
def sshd(owner):
    """The host `far`, whose commands start in the folder that this yields."""
    home = owner.machine.home
    owner.sh("mkdir far; for key in host me; do ssh-keygen -q -t ed25519 -N '' -f $key; done")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (home / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/me.pub\n"
        "AuthenticationMethods publickey\nStrictModes no\nPidFile none\n"
        f'ForceCommand cd {home}/far && exec sh -c "$SSH_ORIGINAL_COMMAND"\n'
    )
    (home / "ssh_config").write_text(
        f"HostName 127.0.0.1\nPort {port}\nIdentityFile {home}/me\nIdentitiesOnly yes\n"
        f"HostKeyAlias far\nUserKnownHostsFile {home}/known_hosts\n"
    )
    (home / "known_hosts").write_text(f"far {(home / 'host.pub').read_text()}")
    owner.machine.program("ssh", f'exec {shutil.which("ssh")} -F {home}/ssh_config "$@"')
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # Otherwise its unit makes this.
    log = home / "sshd.log"
    with subprocess.Popen([SSHD, "-D", "-f", home / "sshd_config", "-E", log]) as server:
        try:
            wait_for(lambda: log.exists() and "listening" in log.read_text())
            yield home / "far"
        finally:
            server.terminate()
