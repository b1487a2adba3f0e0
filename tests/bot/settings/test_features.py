import subprocess
import sys

import pytest

from actions import features
from actions.features import FEATURES
from bot.settings import loading
from bot.settings.model import Settings, model_with

PLAIN = """
[defaults]
timeout = "1h"
[actions.job]
command = ["true"]
[actions.both]
steps = ["job"]
"""
KEYS = [(each.name, key) for each in FEATURES.values() for key in each.settings]
LOAD = """
import sys
from pathlib import Path
from bot.settings import loading
settings = loading.load(Path(sys.argv[1]))
settings.catalogue.launch("both").read()
print(*(name.split(".")[1] for name in sys.modules if name.startswith(("bot.", "actions."))))
"""


@pytest.fixture
def file(tmp_path):
    (file := tmp_path / "runvigil.toml").write_text(f'state_dir = "state"\n{PLAIN}')
    return file


def test_plain_settings_load_no_feature(file):
    loaded = subprocess.check_output([sys.executable, "-c", LOAD, file], text=True).split()
    assert "settings" in loaded
    assert FEATURES.keys().isdisjoint(loaded)


@pytest.mark.parametrize(("name", "key"), KEYS)
def test_a_feature_has_its_defaults_until_a_key_calls_for_it(file, name, key):
    [part] = features.parts("bot", "settings", [name])
    plain = loading.load(file)
    assert plain.features == []
    assert getattr(plain.of(part.SETTINGS), key) == getattr(model_with()(), key)
    assert plain.of(part.SETTINGS).actions == plain.actions


@pytest.mark.parametrize("feature", [each for each in FEATURES.values() if each.settings])
def test_the_table_of_features_names_every_key_that_a_feature_adds(feature):
    [part] = features.parts("bot", "settings", [feature.name])
    assert part.SETTINGS.model_fields.keys() - Settings.model_fields.keys() == {*feature.settings}
