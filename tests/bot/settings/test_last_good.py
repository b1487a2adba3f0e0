import errno
import os
import pwd
import subprocess

import pytest

from actions.base import atomic
from bot.settings import copies, last_good, loading
from bot.settings.copies import Copies
from bot.settings.loading import SettingsError

USER = 54321
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act for another user")


def with_actions(*names):
    return "".join(f"[actions.{name}]\ncommand = ['true']\n" for name in names)


def actions_after_a_slip(file):
    file.write_text("oops")
    return [*last_good.load(file).settings.actions]


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "_WITHOUT_A_HOME", f"{tmp_path}/var-tmp-{{}}")
    (tmp_path / "conf").mkdir()
    (file := tmp_path / "conf/runvigil.toml").write_text(with_actions("kept", "removed"))
    return file


def test_the_copy_is_private_and_no_repository_takes_it(file, tmp_path):
    last_good.load(file)
    [copy] = Copies(file).paths
    assert (copy.stat().st_mode & 0o777, copy.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert [*file.parent.iterdir()] == [file]
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    untracked = subprocess.check_output(["git", "-C", tmp_path, "status", "-suall"], text=True)
    assert untracked == "?? conf/runvigil.toml\n"


def test_the_copy_means_the_same_under_cron_and_from_another_folder(file, tmp_path, monkeypatch):
    file.write_text(f"state_dir = 'state'\n{with_actions('job')}env_file = '../job.env'")
    file.with_name(".env").write_text("RUNVIGIL_TELEGRAM__TOKEN=1:abc\r\n")
    with monkeypatch.context() as at_the_terminal:
        for name in ("STATE", "CACHE", "DATA"):
            at_the_terminal.setenv(f"XDG_{name}_HOME", str(tmp_path / "xdg"))
        good = last_good.load(file).settings
    file.write_text("oops")
    monkeypatch.chdir("/")
    assert last_good.load(file).settings == good


def test_unchanged_settings_are_built_once_and_nothing_is_written(file, monkeypatch):
    last_good.load(file)
    built, build = [], loading.build
    monkeypatch.setattr(loading, "build", lambda *args: built.append(args) or build(*args))
    monkeypatch.setattr(atomic, "write", lambda *_: pytest.fail("it wrote"))
    assert (last_good.load(file).fault, len(built)) == (None, 1)


def full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_on_a_full_disk_the_copy_is_written_over(file, monkeypatch):
    last_good.load(file)
    file.write_text(with_actions("kept"))
    monkeypatch.setattr(atomic, "write", full)
    last_good.load(file)
    assert actions_after_a_slip(file) == ["kept"]


def test_a_copy_that_cannot_be_replaced_is_removed_and_goes_nowhere_else(
    file, tmp_path, monkeypatch
):
    last_good.load(file)
    file.write_text(with_actions("kept"))
    monkeypatch.setattr(atomic, "write", full)
    monkeypatch.setattr(copies, "_in_place", full)
    assert [last_good.load(file).fault for _ in range(2)] == [None, None]
    assert not [*tmp_path.glob("var-tmp-*")]
    with pytest.raises(SettingsError):
        actions_after_a_slip(file)


@pytest.mark.parametrize("was_elsewhere", [False, True])
def test_the_copy_is_never_in_the_state_folder(file, tmp_path, monkeypatch, was_elsewhere):
    (home := tmp_path / "home").mkdir()
    (tmp_path / "link").symlink_to(home)
    monkeypatch.setenv("HOME", str(home))
    if was_elsewhere:
        last_good.load(file)
    monkeypatch.setenv("RUNVIGIL_STATE_DIR", str(tmp_path / "link"))
    last_good.load(file)
    assert not [*home.rglob("*.json")]
    assert actions_after_a_slip(file) == ["kept", "removed"]


def test_a_file_that_loads_only_with_a_variable_of_a_verb_is_not_kept(file, monkeypatch):
    last_good.load(file)
    file.write_text("keep = 'long'")
    with monkeypatch.context() as in_a_shell:
        in_a_shell.setenv("RUNVIGIL_KEEP", "30d")
        assert last_good.load(file).fault is None
    assert [*last_good.load(file).settings.actions] == ["kept", "removed"]


def test_a_slow_process_never_puts_older_settings_over_newer_ones(file, monkeypatch):
    def overtaken(*args):
        monkeypatch.setattr(loading, "build", build)
        file.write_text(with_actions("kept"))
        last_good.load(file)
        file.write_text("oops")
        return build(*args)

    build = loading.build
    monkeypatch.setattr(loading, "build", overtaken)
    assert [*last_good.load(file).settings.actions] == ["kept"]
    assert actions_after_a_slip(file) == ["kept"]


def test_a_removal_holds_under_each_path_of_the_file(file, tmp_path):
    (link := tmp_path / "link.toml").symlink_to(file)
    last_good.load(link)
    file.write_text(with_actions("kept"))
    last_good.load(file)
    assert actions_after_a_slip(link) == ["kept"]


def test_a_user_with_no_home_has_a_copy_too(file, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "nonexistent"))
    last_good.load(file)
    assert actions_after_a_slip(file) == ["kept", "removed"]
    assert not (tmp_path / "nonexistent").exists()


@pytest.mark.parametrize("spoil", [lambda c: c.parent.chmod(0o777), lambda c: c.write_text("[")])
def test_a_copy_that_is_damaged_or_that_others_could_write_is_none(file, spoil):
    last_good.load(file)
    spoil(*Copies(file).paths)
    with pytest.raises(SettingsError, match="not valid TOML"):
        actions_after_a_slip(file)


def test_secrets_that_come_through_a_pipe_are_not_kept(file):
    last_good.load(file)
    os.mkfifo(dotenv := file.with_name(".env"))
    with subprocess.Popen(["sh", "-c", 'echo RUNVIGIL_TELEGRAM__TOKEN=1:abc > "$0"', dotenv]):
        assert last_good.load(file).settings.secrets == ["1:abc"]
    assert Copies(file).paths == []


def test_the_usual_file_is_missed_once_it_has_been_there(tmp_path):
    (usual := loading.usual_place()).parent.mkdir(parents=True)
    assert (last_good.load(None).fault, Copies(usual).paths) == (None, [])
    usual.write_text(with_actions("job"))
    last_good.load(None)
    usual.unlink()
    loaded = last_good.load(None)
    assert ([*loaded.settings.actions], loaded.fault.problem) == (["job"], loading.NO_SUCH_FILE)


def test_a_broken_variable_that_limits_the_operators_is_never_passed_over(file, monkeypatch):
    file.write_text("[telegram]\noperators = [1, 2]")
    last_good.load(file)
    monkeypatch.setenv("RUNVIGIL_TELEGRAM__OPERATORS", "1, x")
    with pytest.raises(SettingsError, match=r"telegram\.operators"):
        last_good.load(file)


@pytest.fixture
def users_copy(file, tmp_path, monkeypatch):
    """The settings and their copy are another user's, and root has come by sudo."""
    last_good.load(file)
    [copy] = Copies(file).paths
    for path in (tmp_path, *tmp_path.rglob("*")):
        os.chown(path, USER, USER)
    (roots_home := tmp_path / "root").mkdir()
    homes = {USER: tmp_path, 0: roots_home}
    monkeypatch.setattr(
        pwd, "getpwuid", lambda uid: pwd.struct_passwd(("x", "", uid, uid, "", str(homes[uid]), ""))
    )
    monkeypatch.setenv("SUDO_UID", str(USER))
    return copy


@needs_root
@pytest.mark.parametrize("home", [".", "root"])
def test_under_sudo_the_users_copy_is_updated_and_stays_theirs(
    file, users_copy, tmp_path, monkeypatch, home
):
    monkeypatch.setenv("HOME", str(tmp_path / home))
    for content in (with_actions("kept"), ""):
        file.write_text(content)
        last_good.load(file)
        assert ("kept" in users_copy.read_text(), "removed" in users_copy.read_text()) == (1, 0)
    theirs = (path for path in tmp_path.rglob("*") if not path.is_relative_to(tmp_path / "root"))
    assert {path.stat().st_uid for path in theirs} == {USER}


@needs_root
def test_root_gives_a_user_no_settings_that_the_user_cannot_read(file, users_copy):
    file.write_text(with_actions("secret"))
    os.chown(file, 0, 0)
    file.chmod(0o600)
    last_good.load(file)
    assert users_copy.read_text() == ""
