"""Drive mini-swe-agent through all three remedies, with its scripted model, into a live server.

    pip install mini-swe-agent
    ROTWATCH_URL=http://127.0.0.1:8000 ROTWATCH_KEY=... python docs/examples/scripted_run.py

Needs git and a POSIX shell. The scripted model reports no usage, so sizes are estimated.
"""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from guarded_agent import GuardedAgent
from minisweagent import __version__
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.test_models import DeterministicModel, make_output

from rotwatch.harness import Client

FILES = {
    "cart.py": "def total(prices, discount):\n    return sum(prices) - discount\n",
    "settings.py": "CURRENCY = 'EUR'\n",
    "test_cart.py": (
        "import unittest\n\nfrom cart import total\n\n\n"
        "class CartTests(unittest.TestCase):\n"
        "    def test_discount_is_a_percentage(self):\n"
        "        self.assertEqual(total([120, 80], 10), 180)\n"
    ),
    # Long enough to take a thread over the default budget.
    "catalogue.csv": "".join(f"{n},article number {n},{n % 97}.99\n" for n in range(5_000)),
}
TEST = f"{shlex.quote(sys.executable)} -B -m unittest -v"
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"


def write_total(expression):
    return f"cat > cart.py <<'EOF'\ndef total(prices, discount):\n    return {expression}\nEOF"


SCRIPT = [
    ("First, the failure.", TEST),
    ("Perhaps it is a rounding error.", write_total("round(sum(prices) - discount)")),
    ("Did that help?", TEST),
    ("No. The answer may be in the catalogue.", "cat catalogue.csv"),
    ("The catalogue says nothing about discounts.", "ls"),
    ("The discount is a percentage.", write_total("sum(prices) * (100 - discount) / 100")),
    ("Some tidying while I am here.", "echo 'DEBUG = True' >> settings.py"),
    ("The discount is now a percentage.", SUBMIT),
    ("The task does not need that setting.", "git checkout settings.py"),
    ("The discount is now a percentage.", SUBMIT),
]
SUMMARY = "Rounding the total changed nothing.\nThe catalogue has nothing on discounts."


class ShownAgent(GuardedAgent):
    def add_messages(self, *messages):
        for message in messages:
            lines = message["content"].splitlines()
            more = [f"... {len(lines) - 24:,} more lines"] if len(lines) > 24 else []
            print(f"\n--- {message['role']}", *lines[:24], *more, sep="\n")
        return super().add_messages(*messages)


def scripted_model():
    outputs = [
        make_output(f"{words}\n```bash\n{command}\n```", [{"command": command}], cost=0.01)
        for words, command in SCRIPT
    ]
    return DeterministicModel(outputs=outputs)


def ask(prompt):
    model = DeterministicModel(outputs=[make_output(SUMMARY, [])])
    return model.query([{"role": "user", "content": prompt}])["content"]


def main(repository):
    for name, text in FILES.items():
        (repository / name).write_text(text)
    subprocess.run("git init -q && git add .", shell=True, cwd=repository, check=True)

    client = Client(harness=f"mini-swe-agent {__version__}")
    # A script crosses its budget sooner than a server can answer; a real model does not.
    client.budget("scripted", wait=10)
    with client.run(
        "cart-discount",
        model="scripted",
        restart=True,
        log_summary=True,
        scope_gate=True,
        retrieved=["cart.py", "test_cart.py"],
        root=repository,
    ) as rot:
        agent = ShownAgent(
            scripted_model(),
            LocalEnvironment(cwd=str(repository)),
            rot=rot,
            ask=ask,
            system_template="You fix bugs, with one shell command in each reply.",
            instance_template="{{task}}",
        )
        if patch := agent.run("Make test_cart.py pass.")["submission"]:
            rot.record(patch)
            tests = subprocess.run(TEST, shell=True, cwd=repository, capture_output=True)
            rot.verdict(tests.returncode == 0)
    if not client.flush(10):
        sys.exit("The attempt did not reach a server. Check ROTWATCH_URL and ROTWATCH_KEY.")
    print(f"\nRun {rot.run_id} is recorded. Restarts: {rot.restarts}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
