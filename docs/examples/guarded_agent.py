"""mini-swe-agent 2 with rotwatch's three remedies. Copy this file into your harness."""

import re

from minisweagent.agents.default import DefaultAgent
from minisweagent.exceptions import Submitted

TEST_COMMAND = re.compile(r"\b(?:pytest|unittest|runtests|(?:npm|go|cargo|mvn|make) test)\b")


class GuardedAgent(DefaultAgent):
    """`rot` comes from `Client.run`. `ask` puts a prompt to a model and returns its answer."""

    def __init__(self, model, env, *, rot, ask=None, **config):
        super().__init__(model, env, **config)
        self.rot = rot
        self.ask = ask

    def query(self):
        if self.rot.should_restart():
            opening = self.rot.restart(summary=self.ask)
            del self.messages[2:]  # all but the system prompt and the task
            self.add_messages(self.model.format_message(role="user", content=opening))
        sent = list(self.messages)
        reply = super().query()
        self.rot.observe(reply, sent, cost_usd=reply["extra"].get("cost"))
        return reply

    def execute_actions(self, message):
        outputs = [self.execute(action, message) for action in message["extra"]["actions"]]
        variables = self.get_template_vars()
        return self.add_messages(
            *self.model.format_observation_messages(message, outputs, variables)
        )

    def execute(self, action, message):
        try:
            result = self.env.execute(action)
        except Submitted as submitted:
            patch = submitted.messages[0]["extra"]["submission"]
            scope = self.rot.check_scope(patch, summary=message.get("content") or "")
            if scope:
                raise
            return {"output": scope.message, "returncode": 1, "exception_info": ""}
        if TEST_COMMAND.search(action["command"]):
            result["output"] = self.rot.read_log(result["output"])
        return result
