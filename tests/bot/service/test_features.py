"""The service loads only the features that are in use."""

import re

from actions.features import FEATURES


def test_with_no_feature_in_use_the_service_loads_none(machine):
    machine.env["PYTHONVERBOSE"] = "1"  # Unlike -X importtime, it shows `import_module` too.
    machine.action("job", "false")
    machine.serve()
    machine.ask("/run job", "failed")
    machine.ask("/status", "job")
    loaded = set(re.findall(r"import '(?:actions|bot|store)\.(\w+)", machine.log))
    assert "service" in loaded
    assert not loaded & FEATURES.keys()
