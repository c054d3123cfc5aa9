import pytest

from ingest.window.endings import ran_out


@pytest.mark.parametrize(
    "ending",
    [
        "LimitsExceeded",
        "exit_cost",
        "ContextWindowExceededError",
        "BadRequestError: prompt is too long: 210000 tokens > 200000 maximum",
        "BadRequestError: This model's maximum context length is 128000 tokens",
        "ValidationException: Input is too long for requested model.",
        "The input token count exceeds the maximum number of tokens allowed",
        "AgentStuckInLoopError: Agent got stuck in a loop",
    ],
)
def test_the_agents_own_limits(ending):
    assert ran_out(ending)


@pytest.mark.parametrize(
    "ending",
    [
        "RateLimitError: {'code': 'rate_limit_exceeded'}",
        "MemoryLimitExceeded",
        "BudgetExceededError: Budget has been exceeded! Max budget: 500",
        "AgentRuntimeError: pod stuck in Pending",
        "ServiceUnavailableError",
    ],
)
def test_limits_of_the_account_or_the_machine(ending):
    assert not ran_out(ending)
