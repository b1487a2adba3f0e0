import getpass
import json
import stat
import tomllib

import pytest

from tests.rig.machine import wait_for

ME = getpass.getuser()
DEBIAN, CRONIE = ("--cron", "debian"), ("--cron", "cronie")


def import_crontab(machine, text, *flags):
    (machine.home / "tab").write_text(text)
    machine.program("crontab", '[ "$*" = -l ] && cat ~/tab')
    return machine.run("import-crontab", *flags)


def paused(machine):
    return {job["name"]: job["paused"] for job in machine.json("jobs")["jobs"]}


def test_an_action_gets_what_cron_gave_its_line(machine):
    defaults = 'cwd = "/"\nconfirm = true\nleftovers = "stop"\ntimeout = 1\nretries = 1'
    machine.configure(f"[defaults]\n{defaults}\nok_exit_codes = [0, 3]\nskip_exit_codes = [4]")
    elsewhere = machine.home / "other home"
    elsewhere.mkdir()
    (elsewhere / "where.sh").write_text('#!/bin/sh\necho "$PWD $A"')
    (elsewhere / "where.sh").chmod(0o755)
    tab = (
        "A='$HOME'\nLOGNAME=nobody\n"
        '@daily echo "$0 $A $PATH $PWD $LOGNAME" 5\\%\n'
        "@daily cat; exit 3%it's%~/two\n"
        f"A=again\nHOME={elsewhere}\n"
        "@daily ~/where.sh\n"
    )
    assert import_crontab(machine, tab, "--write").returncode == 0
    said = {}
    for name, status in (("echo", 0), ("cat", 3), ("where", 0)):
        assert machine.run("run", name, "--wait").returncode == status
        said[name] = machine.run("log", name).stdout
    assert said == {
        "echo": f"/bin/sh $HOME /usr/bin:/bin {machine.home} {ME} 5%\n",
        "cat": "it's\n~/two\n",
        "where": f"{elsewhere} again\n",
    }
    assert machine.record("1")["deadline_at"] is None
    keys = tomllib.loads(machine.file.read_text())["actions"]["echo"]
    assert (keys["overlap"], keys["leftovers"], keys["skip_exit_codes"]) == (True, "keep", [])


def test_without_write_it_prints_the_comments_too_and_changes_nothing(machine):
    before = machine.file.read_bytes()
    done = import_crontab(machine, "# why\r\n0 2 * * * echo '\x1b\x7f' \"é\"\r\n# end \x07\r\n")
    assert (done.returncode, machine.file.read_bytes()) == (0, before)
    assert done.stdout.startswith("# why\n[actions.echo]\n")
    assert done.stdout.endswith("# end \n")
    assert tomllib.loads(done.stdout)["actions"]["echo"]["command"][2] == "echo '\x1b\x7f' \"é\""


def test_debians_lesson_on_cron_is_not_copied(machine):
    lesson = (
        "# Edit this file to introduce tasks to be run by cron.\n# \n# m h  dom mon dow   command\n"
    )
    done = import_crontab(machine, f"{lesson}# mine\n@daily job\n")
    assert done.stdout.startswith("# mine\n[actions.job]\n")


def test_write_appends_pauses_and_is_safe_to_repeat(machine):
    machine.action("job", "true", "# mine")
    machine.run("exec", "--name", "job2", "true")
    machine.file.chmod(0o640)
    before, tab = machine.file.read_text(), "@daily job\n@daily job\n# end\n"
    done = import_crontab(machine, tab, "--write")
    assert "line 2: @daily job" in done.stdout
    assert "unpause job4" in done.stdout
    after = machine.file.read_text()
    assert after.startswith(before)
    assert stat.S_IMODE(machine.file.stat().st_mode) == 0o640
    assert paused(machine) == {"job": False, "job2": False, "job3": True, "job4": True}

    machine.file.write_text(renamed := after.replace("job3", "mine"))
    assert import_crontab(machine, tab, "--write").returncode == 0
    assert machine.file.read_text() == renamed
    assert paused(machine)["mine"] is True

    import_crontab(machine, f"DB=other\n{tab}", "--write")
    assert len(paused(machine)) == 6
    assert machine.file.read_text().count("# end") == 1


def test_a_running_service_takes_them_up_paused(machine, api):
    machine.serve()
    import_crontab(machine, "* * * * * true\n", "--write")
    api.wait_message("actions added", "true")
    wait_for(lambda: paused(machine) == {"true": True})


def test_a_reboot_line_is_not_run_again_in_the_boot_in_which_cron_ran_it(machine):
    machine.action("own", "true", "schedule = '@reboot'")
    assert import_crontab(machine, "@reboot true\n", "--write").returncode == 0
    machine.run("unpause", "true")
    machine.serve()
    wait_for(lambda: machine.rows("SELECT 1 FROM marks WHERE kind = 'booted' AND name = '*'"))
    assert machine.run_ids() == ["own-1"]


def test_settings_that_cannot_be_added_to_stay_as_they_are(machine):
    machine.configure(top='actions = { job = { command = ["true"] } }')
    before = machine.file.read_bytes()
    done = import_crontab(machine, "@daily other\n", "--write")
    assert (done.returncode, machine.file.read_bytes()) == (2, before)
    assert "is unchanged" in done.stderr
    assert not list(machine.home.glob(".runvigil-*"))


@pytest.mark.parametrize(
    ("line", "said"),
    {
        "0 2 * * job": "five time fields",
        "0 0 2 * * * job": "no command follows",
        "0 2 * * mon#2 job": "five time fields",
        "0\xa02 * * * job": "no-break space",
        "61 2 * * * job": "bad minute",
        "0 2 * * sat-sun job": "runs backwards",
        "A='open": "NAME=value",
        "@daily ~/bin/runvigil exec --name x -- job": "supervises it already",
        "@daily runvigil --config x run job": "give that action this schedule",
        "CRON_TZ=Asia/Tokyo\n@daily job": "CRON_TZ=Asia/Tokyo",
        "HOME=$HOME/x\n@daily job": "expands nothing in HOME",
    }.items(),
)
def test_a_line_that_cannot_be_moved_is_named_and_the_others_are_moved(machine, line, said):
    done = import_crontab(machine, f"@daily good\n{line}\n")
    assert (done.returncode, [*tomllib.loads(done.stdout)["actions"]]) == (1, ["good"])
    assert f"line {2 + line.count(chr(10))}: " in done.stderr
    assert said in done.stderr


@pytest.mark.parametrize(
    ("top", "variable", "said"),
    [
        ("", "MAILTO=me@example.org", "MAILTO"),
        ("", "RANDOM_DELAY=10", "RANDOM_DELAY"),
        ('timezone = "Asia/Tokyo"', "", "cron follows UTC"),
        ('defaults.proof.output = "done"', "", "defaults.proof"),
        ('defaults.env.X = "1"', "", "defaults.env.X"),
        ("", 'MAILTO=""\nTZ=Asia/Tokyo\nCRON_TZ=Etc/UTC', None),
    ],
)
def test_what_will_differ_is_named(machine, top, variable, said):
    machine.configure(top=top)
    done = import_crontab(machine, f"{variable}\n@daily job\n")
    assert (done.returncode, "[actions.job]" in done.stdout) == (int(bool(said)), True)
    assert (said or "Nothing was changed") in done.stderr


def test_lines_whose_result_would_mislead_are_named_once_and_imported_all_the_same(machine):
    tab = "@daily dump | gzip\n@daily fine\n@daily pack | logger\n@reboot tunnel &\n"
    done = import_crontab(machine, tab, "--write")
    assert (done.returncode, len(paused(machine))) == (0, 4)
    assert "Look at dump, pack: it passes even if a command before | fails" in done.stderr
    assert "Look at tunnel: it passes at once" in done.stderr
    assert "fine" not in done.stderr
    assert import_crontab(machine, tab, "--write").stderr == ""


def test_of_a_system_crontab_only_ones_own_lines_are_moved(machine):
    done = machine.run("import-crontab", "-", input=f"@daily {ME} job\n@daily somebody other\n")
    assert json.dumps(["/bin/sh", "-c", "job"]) in done.stdout
    assert (done.returncode, "other" in done.stdout) == (1, False)
    assert "it runs as somebody" in done.stderr


def test_no_crontab_is_a_wrong_call(machine):
    machine.program("crontab", "echo no crontab for me >&2; exit 1")
    done = machine.run("import-crontab")
    assert (done.returncode, "no crontab for me" in done.stderr) == (2, True)


def test_an_odd_home_is_known_again_and_an_odd_zone_is_refused_in_words(machine):
    tab = f"HOME=/usr/../\n@daily true\nCRON_TZ={'a/' * 1000}a\n@daily false\n"
    assert "set timezone to that" in import_crontab(machine, tab, "--write", *CRONIE).stderr
    assert "in the settings already" in import_crontab(machine, tab).stderr


def actions_in(done):
    return tomllib.loads(done.stdout).get("actions", {})


def test_a_false_guard_skips_and_a_job_that_exits_75_fails(machine):
    machine.program("renew", "exit $(cat status)")
    done = import_crontab(machine, "@daily [ -e status ] && bin/renew\n", "--write")
    assert (done.returncode, "Guarded: renew." in done.stderr) == (0, True)
    ends = [machine.json("run", "renew", "--wait")]
    for status in ("0", "3", "75"):
        (machine.home / "status").write_text(status)
        ends.append(machine.json("run", "renew", "--wait"))
    assert [(end["state"], end["failure_reason"]) for end in ends] == [
        ("cancelled", "skipped"),
        ("completed", None),
        ("failed", "exit 3"),
        ("failed", "exit 1"),
    ]


def test_an_imported_watchdog_recovers_once_its_service_is_up(machine, api):
    machine.program("startd", "exit 1")
    import_crontab(machine, "0 1 * * * test -e up || bin/startd\n", "--write")
    machine.serve()
    machine.run("run", "startd", "--wait")
    api.wait_message("startd-1 failed")
    (machine.home / "up").touch()
    assert machine.json("run", "startd", "--wait")["state"] == "completed"
    api.wait_message("startd", "recovered")


def test_a_guard_that_cannot_be_made_a_skip_is_named(machine):
    tab = 'D=/srv\n@daily [ -e a ] && one; [ -e b ] && two\n@daily sh -c "[ -e $D/a ] && three"\n'
    said = import_crontab(machine, tab).stderr
    assert "Look at one: it will alert when nothing is due" in said
    assert "Guarded: three." in said


def test_a_guarded_line_that_was_imported_without_its_skip_is_not_added_again(machine):
    line = "[ -e flag ] && job"
    command = json.dumps(["/bin/sh", "-c", line])
    machine.configure(f"[actions.test]\ncommand = {command}\nschedule = '@daily'\ncwd = '~'")
    assert "already, as test" in import_crontab(machine, f"@daily {line}\n").stderr


def test_a_line_for_a_shell_of_another_family_is_not_rewritten(machine):
    done = import_crontab(machine, "SHELL=/bin/tcsh\n@daily test -e flag && job\n")
    assert actions_in(done)["job"]["command"][2] == "test -e flag && job"


@pytest.mark.parametrize(
    ("line", "key", "debians", "cronies"),
    [
        (r"@daily job 'a\\b'", "command", r"job 'a\b'", r"job 'a\\b'"),
        ("A='a '\n@daily job", "env", "'a',", "'a ',"),
        ("0 2 * * mon-sun job", "schedule", None, "0 2 * * 1-7"),
        ("0 2 * * 1,6-0 job", "schedule", None, "0 2 * * 1,6-7"),
        ("7~7 2 * * * job", "schedule", None, "7 2 * * *"),
        ("-0 2 * * * job", "schedule", None, "0 2 * * *"),
        ("@daily -n job", "command", None, "job"),
        ("0 2 * * sat-mon,sat-sun job", "schedule", None, None),
        ("30~10 2 * * * job", "schedule", None, None),
        ("CRON_TZ=Asia/Tokyo\n0 2 * * * job", "schedule", "0 2 * * *", None),
    ],
)
def test_a_line_on_which_the_crons_differ_is_left_unless_one_is_named(
    machine, line, key, debians, cronies
):
    assert ("--cron cronie" in import_crontab(machine, f"{line}\n").stderr) == (line[:3] != "30~")
    for flags, expected in (((), None), (DEBIAN, debians), (CRONIE, cronies)):
        done = import_crontab(machine, f"{line}\n", *flags)
        assert (done.returncode, bool(actions_in(done))) == ((0, True) if expected else (1, False))
        if expected:
            value = actions_in(done)["job"][key]
            assert expected in (value if key == "command" else str(value))


def test_cron_tz_moves_the_times_only_of_cronie(machine):
    machine.configure(top='timezone = "Asia/Tokyo"')
    tab = "CRON_TZ=Asia/Tokyo\n0 2 * * * job\n@reboot other\n"
    unsaid, debians, cronies = (import_crontab(machine, tab, *f) for f in ((), DEBIAN, CRONIE))
    assert (unsaid.returncode, [*actions_in(unsaid)]) == (1, ["other"])
    assert (debians.returncode, "cron follows UTC" in debians.stderr) == (1, True)
    assert (cronies.returncode, [*actions_in(cronies)]) == (0, ["job", "other"])


def test_only_cronie_has_a_random_delay_and_sbin_on_its_path(machine):
    tab = "RANDOM_DELAY=5\n@daily job\n"
    debians, cronies = (import_crontab(machine, tab, *flags) for flags in (DEBIAN, CRONIE))
    assert (debians.returncode, cronies.returncode) == (0, 1)
    env = actions_in(cronies)["job"]["env"]
    assert (env["PATH"], env["USER"]) == ("/usr/bin:/bin:/usr/sbin:/sbin", ME)


def test_naming_the_cron_afterwards_adds_only_the_lines_that_were_left(machine):
    tab = "@daily one\n@daily two\n~ ~ * * * three\n"
    assert import_crontab(machine, tab, "--write").returncode == 1
    assert (
        "Chosen once for the ~ of three" in import_crontab(machine, tab, "--write", *CRONIE).stderr
    )
    assert import_crontab(machine, tab, "--write", *CRONIE).returncode == 0
    assert [*paused(machine)] == ["one", "three", "two"]


def test_shared_variables_are_written_once_and_reach_no_other_action(machine):
    shows = 'echo "$API_TOKEN|$ODD|$LEVEL|$WHO"'
    machine.configure("[defaults.env]\nLEVEL = 'default'")
    machine.action("mine", shows)
    machine.file.chmod(0o644)
    (machine.home / "crontab.env").write_text("MINE=1")
    variables = "API_TOKEN=a $b #c\nODD=it's \\\nLEVEL=cron"
    done = import_crontab(
        machine, f"{variables}\n@daily {shows}\nWHO=b\n@daily {shows}\n", "--write"
    )
    shared = machine.home / "crontab2.env"
    assert (done.returncode, "chmod" in done.stderr, str(shared) in done.stdout) == (0, False, True)
    assert stat.S_IMODE(shared.stat().st_mode) == 0o600
    assert (machine.home / "crontab.env").read_text() == "MINE=1"
    assert "/usr/bin:/bin" not in machine.file.read_text()
    said = [machine.transcript(machine.json("run", n, "--wait")) for n in ("echo", "echo2", "mine")]
    assert said == [b"a $b #c|it's \\|cron|\n", b"a $b #c|it's \\|cron|b\n", b"||default|\n"]
