"""The run: admission, launch, its folder, the judge, reconciling, notices and retention."""
