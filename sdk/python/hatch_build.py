"""Puts envelope-tool in the wheel, where Go is installed. Signing and verifying need neither.

scripts/release has built the program already. It sets LABELSEAL_CARRY to its path, and LABELSEAL_PLATFORM to its
GOOS/GOARCH.
"""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

COMMAND = "./cmd/envelope-tool"
# The program is linked statically, so it runs with any C library. The release of macOS is the least that Go needs.
TAGS = {
    "linux/amd64": "manylinux2014_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux2014_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
    "windows/amd64": "win_amd64",
}
# A denial tells the user to run envelope-tool, so an environment that has the package has the command.
LAUNCHER = """#!python
import importlib.util, os, sys

program = os.path.join(importlib.util.find_spec("labelseal").submodule_search_locations[0], "_bin", "envelope-tool")
os.execv(program, [program, *sys.argv[1:]])
"""


class Hook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        if version == "editable":  # A copy of the program would go stale.
            return
        in_sdist = Path(self.root, "go")
        self._module = in_sdist if in_sdist.exists() else Path(self.root).parent.parent
        can_build = shutil.which("go") and (self._module / COMMAND).exists()
        if carried := os.environ.get("LABELSEAL_CARRY"):
            self._carry(Path(carried), os.environ["LABELSEAL_PLATFORM"], build_data)
        elif not can_build:
            self.app.display_warning("labelseal: without Go, the package has no envelope-tool, which a guard needs")
        elif self.target_name == "sdist":
            sources = self._sources()
            build_data["force_include"] |= {str(path): f"go/{path.relative_to(self._module)}" for path in sources}
        else:
            folder = Path(self._folder.name)
            self._go("build", "-trimpath", "-ldflags=-s -w", "-o", f"{folder}/", COMMAND)
            self._carry(next(folder.iterdir()), "/".join(self._go("env", "GOOS", "GOARCH").split()), build_data)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()

    def _carry(self, program: Path, platform: str, build_data: dict[str, Any]) -> None:
        tag = TAGS.get(platform) or sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data |= {"pure_python": False, "tag": f"py3-none-{tag}"}
        build_data["force_include"][str(program)] = f"labelseal/_bin/{program.name}"
        if program.suffix != ".exe":
            launcher = Path(self._folder.name, "launcher")
            launcher.write_text(LAUNCHER)
            launcher.chmod(0o755)
            build_data["shared_scripts"][str(launcher)] = "envelope-tool"

    def _sources(self) -> set[Path]:
        """The files that the program is built from, on any system."""
        each = '{{range .%s}}{{$.Dir}}/{{.}}{{"\\n"}}{{end}}'
        listing = "{{if and .Module .Module.Main}}" + each % "GoFiles" + each % "EmbedFiles" + "{{end}}"
        paths = {self._module / "go.mod", self._module / "go.sum"}
        for system in {platform.split("/")[0] for platform in TAGS}:
            listed = self._go("list", "-deps", "-f", listing, COMMAND, GOOS=system)
            paths.update(Path(line) for line in listed.splitlines() if line)
        return paths

    def _go(self, *arguments: str, **variables: str) -> str:
        env = os.environ | {"CGO_ENABLED": "0"} | variables
        return subprocess.check_output(["go", *arguments], cwd=self._module, env=env, text=True)
