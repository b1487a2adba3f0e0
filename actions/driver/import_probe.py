"""Run by a project's own Python, of any version: says where it would import these names from.

It imports none of them. It prints the path of each, or for a copy that was installed from a
folder, that folder.
"""

import json
import os
import sys
from importlib.util import find_spec


def _installed_from() -> "dict[str, str]":
    """By the name at the top of each package."""
    sources = {}
    for folder in filter(os.path.isdir, sys.path):
        for entry in os.listdir(folder):
            try:
                with open(os.path.join(folder, entry, "direct_url.json")) as file:
                    origin = json.load(file)
                with open(os.path.join(folder, entry, "RECORD")) as file:
                    tops = {line.split(",")[0].split("/")[0].split(".")[0] for line in file}
            except (OSError, ValueError):
                continue
            if "dir_info" in origin and not origin["dir_info"].get("editable"):
                sources.update(dict.fromkeys(tops, origin["url"]))
    return sources


def _places(name: str) -> "list[str]":
    try:
        spec = find_spec(name)
    except Exception:
        return []
    if spec is None:
        return []
    return [spec.origin] if spec.origin else list(spec.submodule_search_locations or ())


if __name__ == "__main__":
    if sys.path[0] == "":
        del sys.path[0]  # A program such as pytest does not have its working folder there.
    copies = _installed_from()
    found = [(name, place, copies.get(name)) for name in sys.argv[1:] for place in _places(name)]
    print(json.dumps(found))
