"""Lets Harbor run qed on Terminal-Bench and its other data sets. See docs/eval.md."""

import json
import shlex
import shutil
from pathlib import Path

from harbor.agents.agent_auth_resolution import ModelConnectionSpec
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from pydantic import Field

PROGRAM = "/installed-agent/qed"
GOAL = "/installed-agent/goal.md"
STEPS = "qed.jsonl"
# The container is the boundary, its tasks need the whole of it, and nobody is there to answer.
UNATTENDED = ["--sandbox=off", "--command-safety=none", "--non-interactive"]
# Harbor's names for providers, where they are not qed's.
PROVIDERS = {"gemini": "google", "vercel_ai_gateway": "vercel-ai-gateway"}


class QedOptions(InstalledAgentOptions):
    binary: str | None = Field(default=None, description="A build of qed for the task's container. Default: on PATH.")
    flags: str = Field(default="", description="More of qed's flags, such as '--max-cost 2 --max-turns 100'.")


class Qed(BaseInstalledAgent):
    capabilities = AgentCapabilities(base_url=True, reasoning_effort=True)
    MODEL_CONNECTION = ModelConnectionSpec(base_url_destination_names={"default": None})
    options_model = QedOptions
    options: QedOptions

    @staticmethod
    def name() -> str:
        return "qed"

    def get_version_command(self) -> str:
        return f"{PROGRAM} --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    async def install(self, environment: BaseEnvironment) -> None:
        binary = self.options.binary or shutil.which("qed")
        if not binary or not Path(binary).is_file():
            raise ValueError(f"found no qed at {binary or 'any place on PATH'}; give --agent-kwarg binary=PATH")
        await environment.upload_file(Path(binary).resolve(), PROGRAM)
        # A build for another processor or C library fails here, and not as a task that went unsolved.
        await self.exec_as_root(environment, f"chmod 755 {PROGRAM} && {self.get_version_command()}")
        if (await environment.exec("ls /etc/ssl/certs/* || test -e /etc/ssl/cert.pem")).return_code != 0:
            await self.ensure_system_dependencies(environment, ("ca_certificates",))

    @with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        # In a file, the task has no limit on its length and cannot be taken for a flag.
        await self._upload_config_text(environment, content=instruction, remote_path=GOAL, filename="goal.md")
        logs = self.environment_logs_dir
        qed = [PROGRAM, "-p", "--output-format=jsonl", f"--prompt-file={GOAL}", f"--session-dir={logs / 'sessions'}"]
        qed += [*UNATTENDED, *self._model_flags(), *shlex.split(self.options.flags)]
        steps = shlex.quote(str(logs / STEPS))
        # Harbor takes any exit but 0 for a fault of the set-up, which a limit or a failed check is not.
        is_an_answer = f"""tail -n 1 {steps} | grep -Eq '"status":"(limit|unverified)"'"""
        command = f"{shlex.join(qed)} </dev/null >{steps} || {is_an_answer}"
        await self.exec_as_agent(environment, command, env=dict(self.model_connection.env))

    def _model_flags(self) -> list[str]:
        if not self.model_name:
            raise ValueError("name a model, as in --model anthropic/claude-opus-4-5")
        connection = self.model_connection
        provider = PROVIDERS.get(connection.provider or "", connection.provider)
        flags = {
            "provider": provider,
            "model": self._parse_model_name(self.model_name)[1],
            "base-url": connection.execution_base_url,
            "thinking": self.options.reasoning_effort,
        }
        return [f"--{name}={value}" for name, value in flags.items() if value]

    def populate_context_post_run(self, context: AgentContext) -> None:
        try:
            result = json.loads((self.logs_dir / STEPS).read_bytes().splitlines()[-1])
            usage = result["usage"]
        except (OSError, ValueError, LookupError):
            # Harbor ended the run before its result, so what it used is unknown.
            return
        context.n_input_tokens = usage["input"] + usage["cacheRead"] + usage["cacheWrite"]
        context.n_cache_tokens = usage["cacheRead"]
        context.n_output_tokens = usage["output"]
        context.cost_usd = usage["cost"]["total"] if usage["cost"] else None
        context.metadata = {key: result[key] for key in ("status", "verdict", "turns")}
