"""What `import-crontab` makes of a file loads as settings, and means what the lines meant."""

import io
import time
import tomllib
from dataclasses import replace
from datetime import UTC
from pathlib import Path

from actions.base import owner_files
from actions.crontab import conversion, reading, tables
from actions.crontab.conversion import Destination, ImportedLine, RejectedLine
from actions.crontab.reading import Daemon
from bot.crontab import texts
from bot.settings import loading

WATCHED = ("actions.crontab", "actions.base.cron", "actions.health.registry")
SEEDS = [
    b"# Backups\nMAILTO=me\n0 2 * * * cd /srv && ./backup.sh --all >/dev/null 2>&1\n# The end\n",
    b'A = "  two words "\n\'D E\'=$HOME/x\n@daily echo "$0 $A" 5\\%\n',
    b"HOME=/srv/other home\nSHELL=/bin/bash\n@reboot ~/where.sh\n@reboot ~/where.sh\n",
    b"*/5 1-3,7 * jan-mar mon cat; exit 3%it's%~/two\r\n",
    b"CRON_TZ=UTC\nRANDOM_DELAY=5\n17 * * * * root flock -n /tmp/l python3 /srv/report.py\n",
    b"DB_PASSWORD=hunter2secret\nPATH=/usr/bin\n@hourly tar czf 'a b' $(date +\\%F)\n",
    b"0 0 30 2 * never\n0 22-2 * * 7 runvigil exec -- job\n",
    b"-0~30 ~ * * mon-sun -n cd /srv && [ -e a ] && { sh -c 'test -d b || job'; } 2>&1 # why\n",
    b'@daily if [[ -x a && $(date +\\%d) < 8 ]]; then type a || exit 0; a `b` "${c}"; fi\n',
]
_MOST_LINES = 8
"""So that a slow input is one with a slow line, and not one with many."""

_FILE = Path.home() / "runvigil.toml"
_FILE.touch()
_CATALOGUE = loading.load(_FILE).catalogue
_TO = Destination(
    _CATALOGUE.declared, _CATALOGUE.taken_names, "root", str(Path.home()), UTC, UTC, time.time()
)


def check(data):
    try:
        text = owner_files.text_in(io.BytesIO(data), "the crontab")
    except owner_files.UnreadableFile:
        return
    cron = [None, *Daemon][len(data) % 3]
    crontab = reading.read(text, None, cron or Daemon.DEBIAN)
    crontab = replace(crontab, entries=crontab.entries[:_MOST_LINES])
    lines = list(conversion.convert(crontab, _TO, knows_its_cron=bool(cron)))
    assert [line.entry for line in lines] == crontab.entries
    moved = [line for line in lines if isinstance(line, ImportedLine)]
    told = [texts.left(line) for line in lines if isinstance(line, RejectedLine)]
    told += [*conversion.differences(moved, _TO, cron), *texts.written(_FILE, None, moved, [])]
    told += [*texts.rewritten(moved), *texts.pitfall_notes(moved)]
    assert "\x1b" not in "".join(told)

    toml = "\n".join(f"{block}\n" for block in tables.blocks(lines, crontab.last_comments))
    written = {line.name: line.keys for line in moved}
    assert len(written) == len(moved)
    assert tomllib.loads(toml) == ({"actions": written} if moved else {})
    if moved:
        _FILE.write_bytes(toml.encode())
        again = conversion.convert(
            crontab, replace(_TO, declared=loading.load(_FILE).catalogue.declared), bool(cron)
        )
        assert not any(isinstance(line, ImportedLine) and line.is_new for line in again)
