"""The rule of import-linter that follows the table of features, so that no list repeats it."""

from importlinter import Contract, ContractCheck, output

from actions.features import FEATURES


def feature_of(module):
    """None for a module of the core."""
    _, name, *_ = [*module.split("."), None]
    return name if name in FEATURES else None


class Features(Contract):
    """The core imports no feature, and a feature imports only those that it `needs`."""

    def check(self, graph, verbose):
        ours = (name for name in graph.modules if name.startswith(("bot.", "actions.", "store.")))
        broken = [
            f"{module} -> {imported}"
            for module in sorted(ours)
            for imported in sorted(graph.find_modules_directly_imported_by(module))
            if feature_of(imported) not in _open_to(feature_of(module))
        ]
        return ContractCheck(kept=not broken, metadata={"broken": broken})

    def render_broken_contract(self, check):
        for each in check.metadata["broken"]:
            output.print_error(each)


def _open_to(feature):
    return {None, feature, *(FEATURES[feature].needs if feature else ())}
