import pytest

from ingress.conversations.history import History
from tests.workers.runtimes.turns import completion, make_turn, serving, unlabelled
from workers.runtimes import openai_compat, openai_servers
from workers.runtimes.base import Attachment, RuntimeUnavailable, TurnFailed


@pytest.fixture
def server():
    with serving(lambda request: server.respond(request)) as server:
        server.respond = lambda _: completion("**ok**", usage={"prompt_tokens": 12, "completion_tokens": 3})
        yield server


@pytest.fixture
def turn_of(tmp_path, server):
    runtime = {"provider": "openai_compat", "url": server.url, "api_key": "secret://env/KEY"}
    return lambda text="hello", **more: make_turn(tmp_path, text, runtime=runtime, **more)


def sent(server):
    return [unlabelled(message["content"]) for message in server.requests[-1].json["messages"][1:]]


def test_a_turn_has_its_persona_history_key_and_usage(server, turn_of):
    first = turn_of("one")
    (first.employee.folder / "SOUL.md").write_bytes("\ufeff你是店員。\r\nBe brief.\r\n".encode())
    assert openai_compat.run(first) == "ok"
    assert first.controls.spent == [(12, 3, None)]
    openai_compat.run(turn_of("elsewhere", session="6" * 32))
    openai_compat.run(turn_of("two", model={"preferred": "small"}))
    request = server.requests[-1]
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", "Bearer resolved-KEY")
    messages = request.json["messages"]
    assert request.json == {"model": "small", "messages": messages}
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "user"]
    assert messages[0]["content"].startswith("你是店員。\nBe brief.\n\n")
    assert sent(server) == ["one", "ok", "two"]


@pytest.mark.parametrize(
    ("path", "used"),
    [("/v1/", "/v1"), ("/api/v2", "/api/v2"), ("/x/chat/completions", "/x"), ("/", "/v1")],
)
def test_any_documented_form_of_the_url_works(path, used):
    assert openai_servers.endpoint(f"http://h{path}?v=1") == f"http://h{used}/chat/completions?v=1"


def test_no_history_means_no_database(turn_of):
    turn = turn_of(model={"history_turns": 0})
    openai_compat.run(turn)
    assert not turn.home.sessions.exists()


@pytest.mark.parametrize("vision", [True, False])
def test_only_a_model_that_sees_gets_the_image(server, turn_of, tmp_path, vision):
    (tmp_path / "photo").write_bytes(b"PNG")
    photo = Attachment(tmp_path / "photo", "image/png")
    openai_compat.run(turn_of("look", attachment=photo, model={"vision": vision}))
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,UE5H"}}
    content = server.requests[-1].json["messages"][-1]["content"]
    text, *pictures = content if vision else [{"text": content}]
    assert (unlabelled(text["text"]), pictures) == ("look", [picture] if vision else [])


@pytest.mark.parametrize("cancelled", [True, False])
def test_a_message_unsent_during_its_turn_is_not_remembered(server, turn_of, cancelled):
    turn = turn_of("my-secret", ids=["m"])

    def unsend(_):
        if cancelled:
            # Once the answer has been read. Any earlier, and the request itself would be aborted.
            turn.controls.spend = lambda *_: turn.controls.cancel()
        else:
            with History(turn.home) as history:
                history.erase_messages(["m"])
        return completion("ok")

    server.respond = unsend
    openai_compat.run(turn)
    assert b"my-secret" not in turn.home.sessions.read_bytes()


def test_a_full_context_is_tried_again_with_less_history(server, turn_of):
    for text in "123456":
        openai_compat.run(turn_of(text))
    server.respond = lambda request: (400, {}, b"") if len(request.json["messages"]) > 6 else completion("ok")
    assert openai_compat.run(turn_of("7")) == "ok"
    assert sent(server) == ["5", "ok", "6", "ok", "7"]
    server.respond = lambda _: (400, {}, b"")
    with pytest.raises(TurnFailed, match="HTTP 400"):
        openai_compat.run(turn_of("8"))


@pytest.mark.parametrize("content", ["<think>hm\n</think>\nhi", [{"type": "text", "text": "hi"}]])
def test_answers_come_in_several_shapes(server, turn_of, content):
    server.respond = lambda _: completion(content, usage={"prompt_tokens": "many"})
    assert openai_compat.run(turn_of()) == "hi"


@pytest.mark.parametrize("body", [b"<html>", [], {"choices": []}, completion(None)[2], completion(7)[2]])
def test_a_response_without_an_answer_fails(server, turn_of, body):
    server.respond = lambda _: (200, {}, body)
    with pytest.raises(TurnFailed):
        openai_compat.run(turn_of())


@pytest.mark.parametrize(
    ("name", "cause"), [("agents/assistant/SOUL.md", "UTF-8"), ("sessions.db", "history")]
)
def test_an_unreadable_file_holds_the_message_back(server, turn_of, tmp_path, name, cause):
    turn = turn_of()
    (tmp_path / name).write_bytes("你是店員".encode("big5") * 100)
    with pytest.raises(RuntimeUnavailable, match=cause):
        openai_compat.run(turn)
    assert not server.requests
