"""Runs in the guest, in the owner's login: a line of JSON asks for a command, and one answers."""

import json
import subprocess
import sys
import tempfile
import tty

tty.setraw(sys.stdin)
print("agent is ready", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    # Files, since a pipe would stay open for as long as anything that the command left behind.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        status = subprocess.run(
            ["bash", "-c", request["script"]],
            input=request["stdin"].encode(),
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        ).returncode
        answer = [status]
        for stream in (stdout, stderr):
            stream.seek(0)
            answer.append(stream.read().decode(errors="replace"))
    print(f"answer {json.dumps(answer)}", flush=True)
