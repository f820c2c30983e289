from tests.agents.conftest import no_sandbox, nothing_is_left

__all__ = ["no_sandbox", "nothing_is_left"]
