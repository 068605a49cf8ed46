import os
import subprocess

import pytest

from guarded import POLICY
from rig import REPOSITORY, Fleet

os.environ |= {"FASTMCP_CHECK_FOR_UPDATES": "off", "OPENAI_AGENTS_DISABLE_TRACING": "1"}
os.environ |= {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """A folder with envelope-tool and the Go verifier. The TypeScript package must have been built."""
    folder = tmp_path_factory.mktemp("bin")
    build = ["go", "build", "-o", folder, "./cmd/envelope-tool", "./sdk/tests/verifier"]
    subprocess.run(build, cwd=REPOSITORY, check=True)
    return folder


@pytest.fixture(scope="module")
def shared_fleet(programs, tmp_path_factory):
    return Fleet(programs, tmp_path_factory.mktemp("fleet"))


@pytest.fixture
def fleet(programs, tmp_path):
    return Fleet(programs, tmp_path)


@pytest.fixture(scope="module")
def guarded_fleet(shared_fleet, programs):
    """The fleet, with policy.yaml in its folder. A guard made meanwhile trusts it, and keeps its state there."""
    (shared_fleet.folder / "policy.yaml").write_text(POLICY)
    with pytest.MonkeyPatch.context() as patch:
        for name in "LABELSEAL_STORE", "LABELSEAL_NAMESPACE", "LABELSEAL_TOKEN":
            patch.delenv(name, raising=False)
        patch.setenv("LABELSEAL_STATE", str(shared_fleet.folder / ".labelseal"))
        for name in "LABELSEAL_PIN", "LABELSEAL_TRUST":
            patch.setenv(name, shared_fleet.env[name])
        patch.setenv("LABELSEAL_PROGRAM", str(programs / "envelope-tool"))
        patch.chdir(shared_fleet.folder)
        yield shared_fleet


@pytest.fixture
def ran():
    return []
