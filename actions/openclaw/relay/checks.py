"""Whether each relay has its message, and may reach its agent."""

from collections.abc import Iterator

from actions.catalogue.checks import RELATIVE_PATHS, Diagnosis, Installation
from actions.openclaw.relay.action import RelayAction


def _can_be_sent(installation: Installation) -> Iterator[Diagnosis]:
    for name in installation.actions(RelayAction):
        if error := installation.catalogue.unattended_launch(name).read().launch_error:
            remedy = f"Fix that, or actions.{name}.relay. {RELATIVE_PATHS}"
            yield Diagnosis("error", f"{name}: {error}", remedy)


CHECKS = {"relays": _can_be_sent}
