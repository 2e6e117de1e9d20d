"""The scripted server is only worth testing against if it behaves as the API does."""

import pytest

from tests.support.model import call, objections, searched

USER = {"role": "user", "content": "Decide."}
REQUEST = {"model": "a-model", "max_tokens": 10, "messages": [USER]}


def test_the_sdks_own_reader_understands_the_stream(model):
    from anthropic import Anthropic

    model.script(searched(["https://a.example"], then=call("echo", text="hello")))
    with Anthropic() as client, client.messages.stream(**REQUEST) as stream:
        message = stream.get_final_message()
    assert (message.stop_reason, message.content[-1].input) == ("tool_use", {"text": "hello"})
    assert message.usage.server_tool_use.web_search_requests == 1


@pytest.mark.parametrize(
    "change",
    [
        {"temperature": 0},
        {"tool_choice": {"type": "tool", "name": "submit"}},
        {"tools": [{"strict": True, "input_schema": {"type": "object"}}]},
        {"messages": [USER, {"role": "assistant", "content": "Well,"}]},
        {"messages": [{"role": "assistant", "content": [{"type": "tool_use", "id": "1"}]}, USER]},
    ],
)
def test_it_refuses_what_the_api_refuses(change):
    assert not list(objections(REQUEST | {"stream": True}))
    assert list(objections(REQUEST | {"stream": True} | change))
