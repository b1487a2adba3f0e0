"""The slips that an owner can make in a machine's settings."""


def copies_of(machine):
    return machine.home / ".local/state/runvigil-settings"


def append(file, text):
    with file.open("a") as opened:
        opened.write(f"\n{text}\n")


def _edit(old, new):
    return lambda m: m.file.write_text(m.file.read_text().replace(old, new))


def _make_unreadable(machine):
    machine.file.unlink()
    machine.file.mkdir()


SLIPS = {
    "a misspelt key": (lambda m: append(m.file, "[defaults]\ntimout = 5"), "did you mean timeout?"),
    "broken TOML": (lambda m: append(m.file, "[actions.x"), "not valid TOML"),
    "a wrong value": (_edit("[telegram]", "max_running = 'ten'\n[telegram]"), "max_running"),
    "UTF-16": (lambda m: m.file.write_text(m.file.read_text(), "utf-16"), "not UTF-8"),
    "a broken .env": (lambda m: append(m.home / ".env", "oops"), "NAME=value"),
    "a broken variable": (lambda m: m.env.update(RUNVIGIL_KEEP="long"), "RUNVIGIL_KEEP"),
    "a cut token": (lambda m: (m.home / ".env").write_text("RUNVIGIL_TELEGRAM__TOKEN=1"), "token"),
    "a misspelt state_dir": (_edit("state_dir", "state_dri"), "did you mean state_dir?"),
    "a state_dir with no end": (_edit('"state"', '"state'), "not valid TOML"),
    "no .env": (lambda m: (m.home / ".env").unlink(), "token is missing"),
    "half saved": (lambda m: m.file.write_text('state_dir = "state"\n'), "operators is empty"),
    "empty": (lambda m: m.file.write_text(""), "is empty"),
    "gone": (lambda m: m.file.unlink(), "no such file"),
    "unreadable": (_make_unreadable, "cannot read"),
    "a state_dir under a file": (_edit('"state"', '".env/state"'), "no state can be kept"),
    "a missing env_file": (lambda m: append(m.file, "[defaults]\nenv_file = 'x'"), "no file x"),
    "a folder as env_file": (lambda m: append(m.file, "[defaults]\nenv_file = '/'"), "no file"),
    "a lost header": (lambda m: append(m.file, "[defaults]\ncommand = ['x']"), "no action uses it"),
}
"""How each is made, and what is said of it."""

LEAVE_THE_STATE_DIR_LEGIBLE = [*SLIPS][:9]
