"""Stands in for Harbor's Docker environment: a throwaway root that borrows the system's programs."""

import asyncio
import os
import shutil
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

# The mounts exist only in the command's own namespace.
ENTER = """
for shared in bin dev etc lib lib64 proc sbin usr; do
  if [ -d "/$shared" ]; then mkdir -p "$1/$shared" && mount --rbind "/$shared" "$1/$shared" || exit; fi
done
exec unshare --root="$1" --wd="$2" bash -c "$3"
"""


def inside(path: str) -> Path:
    return Path(os.environ["CONTAINER_ROOT"], path.lstrip("/"))


class Chroot(BaseEnvironment):
    @staticmethod
    def type() -> str:
        return "chroot"

    def _validate_definition(self) -> None:
        pass

    async def start(self, force_build: bool) -> None:
        for directory in ("app", "root", "tmp", "logs/agent", "logs/verifier", "logs/artifacts"):
            inside(directory).mkdir(parents=True)

    async def stop(self, delete: bool) -> None:
        shutil.rmtree(inside("/"))

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        shutil.copy(source_path, inside(target_path))

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        shutil.copytree(source_dir, inside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        shutil.copy(inside(source_path), target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        shutil.copytree(inside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        variables = {"PATH": "/usr/bin:/bin", "HOME": "/root", "PI_OFFLINE": "1", "QED_LOCAL_SERVERS": ""}
        process = await asyncio.create_subprocess_exec(
            *["unshare", "--map-root-user", "--mount", "sh", "-c", ENTER, "sh"],
            *[str(inside("/")), cwd or "/app", command],
            env=variables | (self._merge_env(env) or {}),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        stdout, stderr = await process.communicate()
        return ExecResult(stdout=stdout.decode(), stderr=stderr.decode(), return_code=await process.wait())
