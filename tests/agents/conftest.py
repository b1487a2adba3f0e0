"""Fixtures for tests that run the real agent programs, which only isolated.sh may start."""

import socket
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.agents.environment import PROGRAMS, create_environment
from tests.agents.fake_model import FakeModel
from tests.agents.openclaw import OpenClaw


def is_isolated():
    interfaces = [name for _, name in socket.if_nameindex()]
    return interfaces == ["lo"] and b"\0isolated.sh\0" in Path("/proc/1/cmdline").read_bytes()


@pytest.fixture(scope="session", autouse=True)
def require_isolation_and_programs():
    if not is_isolated():
        pytest.exit("Run this through tests/agents/isolated.sh.", pytest.ExitCode.USAGE_ERROR)
    if not all((PROGRAMS / name).exists() for name in ("node", "codex", "claude", "openclaw")):
        pytest.exit("Run tests/agents/install.sh first.", pytest.ExitCode.USAGE_ERROR)


@pytest.fixture(scope="session")
def model_server():
    with FakeModel().serving() as server:
        yield server


@pytest.fixture
def model(model_server):
    """The fake model, with no scripts and no requests yet."""
    model_server.reset()
    yield model_server
    model_server.reset()


@contextmanager
def fresh_openclaw(tmp_path_factory, model_url):
    env = create_environment(tmp_path_factory.mktemp("agents"), model_url)
    openclaw = OpenClaw(env, model_url)
    openclaw.configure()
    try:
        yield openclaw
    finally:
        openclaw.stop_gateway()


@pytest.fixture
def openclaw(tmp_path_factory, model):
    """The OpenClaw of `agent_env`, with one agent, `main`, and its gateway not yet started."""
    with fresh_openclaw(tmp_path_factory, model.url) as openclaw:
        yield openclaw


@pytest.fixture(scope="module")
def module_openclaw(tmp_path_factory, model_server):
    """Like `openclaw`, in a home of its own that lasts, so that a module can share a gateway."""
    with fresh_openclaw(tmp_path_factory, model_server.url) as openclaw:
        yield openclaw


@pytest.fixture
def agent_env(openclaw):
    """An environment in which `codex`, `claude` and `openclaw` use the fake model."""
    return openclaw.env
