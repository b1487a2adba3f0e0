-- For Discard and clean, which ask who has worked on a branch.

CREATE INDEX runs_on_own_branches ON runs (branch) WHERE branch GLOB 'runvigil/*';
