"""A scope for each run: at a shutdown, with a memory hog, and with a manager that hangs."""

import json
import shlex

from tests.vm.guest import action, wait_for

HOG = "python3 -c 'all = [b\"x\" * 10**7 for _ in range(10**4)]'"
IN_A_SCOPE = "until grep -q scope/work /proc/$!/cgroup; do sleep 1; done"
"""Under emulation the manager is slower than a job that only starts a daemon."""
AS_CRON = "sudo systemd-run -q --uid=owner --working-directory=/home/owner -p KillMode=process"
RUNVIGIL = "/home/owner/.local/bin/runvigil"


def tidy(name):
    """A script that notes each signal, takes its time over the first, and then exits 0."""
    traps = "".join(f"trap 'echo {s} >> {name}.log; stop=1' {s}; " for s in ("INT", "TERM", "HUP"))
    waits = f'echo $$ > {name}.began; until [ "$stop" ]; do sleep 2; done'
    return f"{traps}{waits}; sleep 3; echo cleaned >> {name}.log"


def idle(name, keys=""):
    return action(name, f"echo $$ > {name}.pid; sleep 3000", f"timeout = 'never'\n{keys}")


def begin(guest, name):
    """Through the chat, since under emulation a verb takes long. Return its worker's pid."""
    guest.api.say(f"/run {name}")
    guest.wait_until(f"test -s {name}.pid")
    return guest.sh(f"cat {name}.pid").strip()


def cancel(guest, name):
    guest.api.say(f"/cancel {name}")
    guest.told(f"{name}-", "cancelled")


def cgroup_of(guest, pid):
    return "/sys/fs/cgroup" + guest.sh(f"cat /proc/{pid}/cgroup").strip().removeprefix("0::")


def service_of(guest):
    return guest.sh("systemctl --user show runvigil --property=MainPID")


def test_a_scope_holds_no_environment_and_goes_with_its_run(guest):
    keys = "env.PASSWORD = 'hunter2-hunter2'\nnice = 10\nmemory_limit = '100 MiB'"
    guest.configure(idle("scoped", keys))
    pid, units = begin(guest, "scoped"), "'runvigil-scoped-*'"
    wait_for(lambda: cgroup_of(guest, pid).endswith(".scope/work"))
    guest.wait_until(f"grep -qx {100 * 2**20} {cgroup_of(guest, pid)}/memory.max")

    shown = guest.sh(f"systemctl --user show {units}; cat /run/user/1000/systemd/transient/*")
    assert "CPUWeight=11" in shown
    assert "hunter2" not in shown
    assert "memory_limit is enforced" in guest.run("runvigil doctor").stdout

    cancel(guest, "scoped")
    wait_for(lambda: not guest.sh(f"systemctl --user list-units --all --no-legend {units}"))


def test_a_memory_hog_is_told_as_such_and_takes_nothing_along(guest):
    limit = "memory_limit = '80 MB'"
    guest.configure(
        idle("bystander")
        + action("limited", f"{HOG} | cat", limit)
        + action("proved", HOG, "proof.output = 'saved'")
        + f"[actions.both]\nsteps = ['proved']\n{limit}"
    )
    bystander, service = begin(guest, "bystander"), service_of(guest)

    guest.ask("/run limited", "❌", "limited-", "failed: out of memory")
    guest.ask("/run both", "❌", "both-", "at proved-", "out of memory")
    guest.ask("/run proved", "❌", "proved-", "failed: out of memory")

    assert service_of(guest) == service
    guest.sh(f"kill -0 {bystander}")
    cancel(guest, "bystander")


def test_systemd_oomd_kills_a_hog_and_spares_its_keeper_and_the_bot(guest):
    # It acts only where the kernel has reclaimed something, so the hog first fills some cache.
    cache = "sleep 3; head -c 20M /dev/zero > cached; sync cached"
    script = f"echo $$ > pressed.pid; until [ -e squeezed ]; do sleep 1; done; {cache}; {HOG}"
    guest.configure(action("pressed", script))
    pid, service = begin(guest, "pressed"), service_of(guest)
    wait_for(lambda: cgroup_of(guest, pid).endswith(".scope/work"))
    watch = "sudo systemctl set-property --runtime user@1000.service ManagedOOMMemoryPressure"
    try:
        # Throttled, it is under pressure for good, and the kernel never kills it. It also
        # stays smaller than the bot, which only its unit's preference then spares.
        guest.sh(f"""
            sudo mkdir -p /run/systemd/oomd.conf.d
            printf '[OOM]\\nDefaultMemoryPressureDurationSec=2\\n' |
                sudo tee /run/systemd/oomd.conf.d/soon.conf
            sudo systemctl restart systemd-oomd
            {watch}=kill ManagedOOMMemoryPressureLimit=20%
            echo 40M > {cgroup_of(guest, pid)}/memory.high
            touch squeezed
        """)
        guest.told("❌", "pressed-", "failed: out of memory")
    finally:
        guest.sh(f"{watch}=auto; sudo systemctl stop systemd-oomd.socket systemd-oomd")
    assert service_of(guest) == service


def test_a_manager_that_hangs_holds_up_no_start_and_gets_its_runs_later(guest):
    limit = "memory_limit = '50 MiB'"
    guest.configure(action("quick", "true", limit) + idle("chat", limit) + idle("login", limit))
    manager = guest.sh("systemctl show user@1000.service --property=MainPID --value").strip()
    guest.sh(f"kill -STOP {manager}")
    try:
        guest.ask("/run quick", "✅", "quick-")
        workers = [begin(guest, "chat"), guest.json("run", "login")["pid"]]
        assert not any(cgroup_of(guest, pid).endswith("/work") for pid in workers)
    finally:
        guest.sh(f"kill -CONT {manager}")

    wait_for(lambda: all(cgroup_of(guest, pid).endswith(".scope/work") for pid in workers))
    for pid in workers:
        guest.wait_until(f"grep -qx {50 * 2**20} {cgroup_of(guest, pid)}/memory.max")
    for name in ("chat", "login"):
        cancel(guest, name)


def test_at_a_reboot_every_job_gets_its_signal_and_its_grace(guest):
    patient = "stop_grace = 60\ntimeout = 'never'"
    guest.configure(
        f"[defaults]\n{patient}\n"
        + action("plain", tidy("plain"), "stop_signal = 'INT'\nretries = 1")
        + action("driven", tidy("driven"), "stop_signal = 'HUP'\nproof.command = ['true']")
        + action("step", tidy("step"), "stop_signal = 'INT'")
        + action("mop", "echo $RUNVIGIL_OUTCOME > mop.log")
        + action("daemon", f"sh -c {shlex.quote(tidy('daemon'))} > /dev/null 2>&1 & {IN_A_SCOPE}")
        + "[actions.chain]\nsteps = ['step']\nalways = ['mop']"
    )
    for name in ("plain", "driven", "chain", "daemon"):
        guest.api.say(f"/run {name}")
    for name, who in (("cron", f"{AS_CRON} env -i HOME=/home/owner"), ("root", "sudo")):
        guest.write(f"{name}.sh", tidy(name))
        guest.sh(f"{who} {RUNVIGIL} exec --detach --id of-{name} -- /bin/sh {name}.sh")
    signals = {"plain": "INT", "driven": "HUP", "step": "INT"}
    signals |= dict.fromkeys(("daemon", "cron", "root"), "TERM")
    guest.wait_until(" && ".join(f"test -s {name}.began" for name in signals))
    for name in signals:
        guest.wait_until(f"grep -q runvigil-.*scope/work /proc/$(cat {name}.began)/cgroup")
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
