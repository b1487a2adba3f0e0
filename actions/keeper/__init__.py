"""The keeper: one small detached process for each run.

It starts the worker, writes the transcript and the heartbeat, enforces the deadline and leaves a
result. It uses only the standard library, and little of that, since every import is paid for by
every run. The run's folder is its whole interface; `files` describes it.
"""
