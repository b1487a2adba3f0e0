"""The life of a run: admission, launch, its folder, the judge, notices, recovery and pruning."""
