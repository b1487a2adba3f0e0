"""The tables that a crash test prints."""


def show(what_happened, faults):
    _table("What happened", what_happened)
    _table("Count", {name.capitalize(): len(cases) for name, cases in faults.items()})
    for name, cases in faults.items():
        for case in list(dict.fromkeys(cases))[:5]:
            print(f"{name}: {case}")


def listed(counts):
    return f"{counts.total():,}: " + ", ".join(f"{n:,} {name}" for name, n in counts.most_common())


def _table(title, rows):
    print(f"\n| {title} | |\n| --- | --- |")
    for name, value in rows.items():
        print(f"| {name} | {value} |")
