"""The extra `fleet`, which everything else in this folder needs."""

from importlib.util import find_spec

from actions.base import extras
from actions.base.refusal import Refusal


def check() -> None:
    if not all(map(find_spec, ("nats", "cryptography"))):
        remedy = extras.remedy("fleet")
        raise Refusal("A fleet needs nats-py and cryptography, which are the extra fleet", remedy)
