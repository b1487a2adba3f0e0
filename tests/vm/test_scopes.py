"""A scope for each run: at a shutdown, with a memory hog, and with a manager that hangs."""

import json
import shlex

from tests.vm.guest import action, wait_for

HOG = "python3 -c 'all = [b\"x\" * 10**7 for _ in range(10**4)]'"
AS_CRON = "sudo systemd-run -q --uid=owner --working-directory=/home/owner -p KillMode=process"
RUNVIGIL = "/home/owner/.local/bin/runvigil"


def tidy(name):
    """A script that notes each signal, takes its time over the first, and then exits 0."""
    traps = "".join(f"trap 'echo {s} >> {name}.log; stop=1' {s}; " for s in ("INT", "TERM", "HUP"))
    waits = f'cat /proc/self/cgroup > {name}.began; until [ "$stop" ]; do sleep 2; done'
    return f"{traps}{waits}; sleep 3; echo cleaned >> {name}.log"


def cgroup_of(guest, pid):
    return guest.sh(f"cat /proc/{pid}/cgroup").strip()


def test_a_scope_holds_no_environment_and_goes_with_its_run(guest):
    keys = "env.PASSWORD = 'hunter2-hunter2'\nnice = 10\nmemory_limit = '100 MiB'"
    guest.configure(action("scoped", "nice > scoped.nice; sleep 600", keys))
    record = guest.json("run", "scoped")
    units = f"'runvigil-{record['run_id']}-*'"
    limit = f"/sys/fs/cgroup$(cut -d: -f3 /proc/{record['pid']}/cgroup)/memory.max"
    guest.wait_until(f"grep -qx {100 * 2**20} {limit}")

    shown = guest.sh(f"systemctl --user show {units}; cat /run/user/1000/systemd/transient/*")
    assert "CPUWeight=11" in shown
    assert "hunter2" not in shown
    assert guest.sh("cat scoped.nice") == "10\n"
    assert "memory_limit is enforced" in guest.run("runvigil doctor").stdout

    assert guest.json("cancel", "scoped")["state"] == "cancelled"
    wait_for(lambda: not guest.sh(f"systemctl --user list-units --all --no-legend {units}"))


def test_a_memory_hog_is_told_as_such_and_takes_nothing_along(guest):
    limit = "memory_limit = '80 MB'"
    guest.configure(
        action("bystander", "sleep 3000", "timeout = 'never'")
        + action("limited", f"{HOG} | cat", limit)
        + action("proved", HOG, "proof.output = 'saved'")
        + f"[actions.both]\nsteps = ['proved']\n{limit}"
    )
    bystander = guest.json("run", "bystander")["pid"]
    service = guest.sh("systemctl --user show runvigil --property=MainPID")

    guest.ask("/run limited", "❌", "limited-", "failed: out of memory")
    guest.ask("/run both", "❌", "both-", "at proved-", "out of memory")
    guest.ask("/run proved", "❌", "proved-", "failed: out of memory")

    assert (
        guest.json("status", "--id", guest.sh("ls -v .local/state/runvigil/runs").split()[-1])[
            "records"
        ][0]["peak_memory_bytes"]
        > 400e6
    )
    assert guest.sh("systemctl --user show runvigil --property=MainPID") == service
    guest.sh(f"kill -0 {bystander}; runvigil cancel bystander")


def test_systemd_oomd_kills_a_hog_and_spares_its_keeper_and_the_bot(guest):
    guest.configure(action("pressed", f"until [ -e squeezed ]; do sleep 1; done; {HOG}"))
    service = guest.sh("systemctl --user show runvigil --property=MainPID")
    pid = guest.json("run", "pressed")["pid"]
    wait_for(lambda: cgroup_of(guest, pid).endswith("/work"))
    watch = "sudo systemctl set-property --runtime user@1000.service ManagedOOMMemoryPressure"
    try:
        # Throttled, it is under pressure for good, and the kernel never kills it.
        guest.sh(f"""
            sudo mkdir -p /run/systemd/oomd.conf.d
            printf '[OOM]\\nDefaultMemoryPressureDurationSec=2\\n' |
                sudo tee /run/systemd/oomd.conf.d/soon.conf
            sudo systemctl start systemd-oomd
            {watch}=kill ManagedOOMMemoryPressureLimit=5%
            echo 40M > /sys/fs/cgroup$(cut -d: -f3 /proc/{pid}/cgroup)/memory.high
            touch squeezed
        """)
        guest.told("❌", "pressed-", "failed: out of memory")
    finally:
        guest.sh(f"{watch}=auto; sudo systemctl stop systemd-oomd.socket systemd-oomd")
    assert guest.sh("systemctl --user show runvigil --property=MainPID") == service


def test_a_manager_that_hangs_holds_up_no_start_and_gets_its_runs_later(guest):
    guest.configure(
        action("quick", "true", "memory_limit = '50 MB'")
        + action("chat", "echo $$ > chat.pid; sleep 600", "memory_limit = '50 MB'")
        + action("login", "sleep 600")
    )
    manager = guest.sh("systemctl show user@1000.service --property=MainPID --value").strip()
    guest.sh(f"kill -STOP {manager}")
    try:
        guest.ask("/run quick", "✅", "quick-")
        guest.ask("/run chat", "chat-")
        guest.wait_until("test -s chat.pid")
        workers = [guest.sh("cat chat.pid").strip(), guest.json("run", "login")["pid"]]
        assert not any(".scope/work" in cgroup_of(guest, pid) for pid in workers)
        assert "systemd does not answer" in guest.run("runvigil doctor").stdout
    finally:
        guest.sh(f"kill -CONT {manager}")

    wait_for(lambda: all(cgroup_of(guest, pid).endswith(".scope/work") for pid in workers))
    guest.wait_until(f"grep -q ^49 /sys/fs/cgroup{cgroup_of(guest, workers[0])[3:]}/memory.max")
    assert [guest.json("cancel", name)["state"] for name in ("chat", "login")] == ["cancelled"] * 2


def test_at_a_reboot_every_job_gets_its_signal_and_its_grace(guest):
    patient = "stop_grace = 60\ntimeout = 'never'"
    guest.configure(
        f"[defaults]\n{patient}\n"
        + action("plain", tidy("plain"), "stop_signal = 'INT'\nretries = 1")
        + action("driven", tidy("driven"), "stop_signal = 'HUP'\nproof.command = ['true']")
        + action("step", tidy("step"), "stop_signal = 'INT'")
        + action("mop", "echo $RUNVIGIL_OUTCOME > mop.log")
        + action("daemon", f"sh -c {shlex.quote(tidy('daemon'))} > /dev/null 2>&1 &")
        + "[actions.chain]\nsteps = ['step']\nalways = ['mop']"
    )
    for name in ("plain", "driven", "chain", "daemon"):
        guest.ask(f"/run {name}", f"{name}-")
    for name, who in (("cron", f"{AS_CRON} env -i HOME=/home/owner"), ("root", "sudo")):
        guest.write(f"{name}.sh", tidy(name))
        guest.sh(f"{who} {RUNVIGIL} exec --detach --id of-{name} -- /bin/sh {name}.sh")
    signals = {"plain": "INT", "driven": "HUP", "step": "INT"}
    signals |= dict.fromkeys(("daemon", "cron", "root"), "TERM")
    guest.wait_until(" && ".join(f"test -s {name}.began" for name in signals))
    seen = len(guest.api.messages)

    guest.reboot()

    assert {name: guest.run(f"cat {name}.log").stdout.split() for name in signals} == {
        name: [signal, "cleaned"] for name, signal in signals.items()
    }
    assert guest.sh("cat mop.log") == "failed\n"
    records = {record["action"]: record for record in guest.json("status")["records"][::-1]}
    records["root"] = json.loads(guest.sh(f"sudo {RUNVIGIL} status --json"))["records"][0]
    for name in ("plain", "driven", "chain", "exec", "root"):
        assert records[name]["failure_reason"].endswith("stopped by a shutdown"), records[name]
    assert (records["plain"]["attempt"], records["daemon"]["state"]) == (1, "completed")
    guest.told("stopped by a shutdown", after=seen)
