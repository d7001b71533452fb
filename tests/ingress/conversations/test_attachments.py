"""Only a whole download is kept."""

import gzip

import pytest

from ingress.conversations import attachments
from ingress.conversations.attachments import NotFetched
from ingress.line.api import Client
from ingress.line.webhook import LineEvent
from ingress.platform import transport
from simulator.line import Fault
from tests.network import listening, sending

JPEG = b"\xff\xd8 picture \xff\xd9"
PNG = b"\x89PNG picture IEND\xaeB`\x82"


def response(body, *headers, status=200):
    return "\r\n".join([f"HTTP/1.1 {status} Whatever", *headers, "", ""]).encode() + body


def fetch(folder, sent, **message):
    event = LineEvent({"type": "message", "message": {"id": "1", **message}})
    with listening(sending(sent)) as line:
        return attachments.fetch(Client(line.url(), line.url(), "token"), event, folder, "chat")[0]


@pytest.mark.parametrize(
    ("sent", "size"),
    [
        pytest.param(response(b"half", "Content-Length: 8"), None, id="short of its length"),
        pytest.param(response(b"4\r\nhalf\r\n", "Transfer-Encoding: chunked"), None, id="no last chunk"),
        pytest.param(response(b"half", "Content-Length: 4"), 8, id="short of fileSize"),
        pytest.param(response(b"half"), 8, id="no length, and short of fileSize"),
        pytest.param(response(b"half", "Content-Length: 4", status=206), None, id="206"),
        pytest.param(
            response(b"half", "Content-Length: 4", "Content-Range: bytes 0-3/8"), None, id="a range"
        ),
        pytest.param(response(b"", status=204), None, id="204"),
        pytest.param(response(b"", "Content-Length: 0"), None, id="empty"),
        pytest.param(response(b"", "Content-Type: image/jpeg")[:-8], None, id="cut in the headers"),
        pytest.param(response(JPEG[:-3]), None, id="no length, and cut"),
        pytest.param(response(JPEG[:-3], "Content-Length: many"), None, id="a bad length, and cut"),
        pytest.param(
            response(gzip.compress(JPEG)[:16], "Content-Length: 16", "Content-Encoding: gzip"),
            None,
            id="compressed, and cut",
        ),
    ],
)
def test_part_of_a_file_is_not_kept_and_may_be_fetched_again(tmp_path, sent, size):
    with pytest.raises((NotFetched, transport.Interrupted)) as caught:
        fetch(tmp_path, sent, **({"fileSize": size} if size else {}))
    assert caught.type is transport.Interrupted or caught.value.passing
    assert not list(tmp_path.glob("attachments/*/*"))


@pytest.mark.parametrize(
    ("sent", "message", "kept"),
    [
        (response(b"all", "Content-Length: 3"), {}, b"all"),
        (response(b"all", "Content-Length: 3", "Content-Range: bytes 0-2/3"), {}, b"all"),
        (response(b"3\r\nall\r\n0\r\n\r\n", "Transfer-Encoding: chunked"), {}, b"all"),
        (response(b"all"), {"fileSize": 3}, b"all"),
        (response(b"", "Content-Length: 0"), {"fileSize": 0}, b""),
        (response(JPEG), {}, JPEG),
        (response(PNG), {}, PNG),
    ],
)
def test_a_whole_file_is_kept(tmp_path, sent, message, kept):
    assert fetch(tmp_path, sent, **message).read_bytes() == kept


def test_a_short_download_is_fetched_again_before_any_turn(service, line, user):
    service.scripted()
    line.fail("content", Fault(status=200))
    service.start().wait(service.post(line.media(user, "file", b"whole" * 100)), "completed", None)
    [saved] = service.home.agents.glob("*/attachments/*/*")
    assert (saved.read_bytes(), len(service.turns())) == (b"whole" * 100, 1)
