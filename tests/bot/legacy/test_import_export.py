import json
import shutil

from tests.actions.legacy.samples import SAMPLES, contents, sample


def test_a_folder_is_imported_shown_and_exported(machine):
    machine.configure(top='keep = "30y"')
    old = shutil.copytree(SAMPLES, machine.home / ".codex-runs")
    (old / "torn.json").write_text('{"run_id": "to')
    ancient = sample("audit-ok", run_id="ancient", completed_at="1980-01-01T00:00:00Z")
    (old / "ancient.json").write_text(json.dumps(ancient))

    done = machine.run("import", ".codex-runs")
    summary, torn, still_open, expired = done.stdout.splitlines()
    assert (done.returncode, summary) == (1, "8 added · 1 skipped")
    assert torn.startswith("skipped: torn.json is torn or not JSON")
    assert still_open.startswith("2 still open")
    assert expired.startswith("1 ended over 10950 d ago")

    shown, original = machine.record("tests-red"), sample("tests-red")
    shared = shown.keys() & original.keys() - {"transcript"}
    assert {key: shown[key] for key in shared} == {key: original[key] for key in shared}
    assert (len(shared), shown["alert"]) == (21, None)
    assert machine.transcript(shown) == (SAMPLES / "tests-red.log").read_bytes()

    report = machine.json("export", "out")
    assert (report["action"], report["exit_code"], report["added"]) == ("export", 0, 8)
    assert {entry["result"] for entry in report["files"]} == {"added"}
    assert contents(SAMPLES).items() < contents(machine.home / "out").items()


def test_a_wrong_path_is_a_wrong_call(machine):
    done = machine.run("import", "--json", "nowhere")
    assert (done.returncode, done.stdout) == (2, "")
    assert "No such folder or file: 'nowhere'" in done.stderr
