"""A burst is several messages of one person that share a turn: which, and how long to wait for more."""

from collections.abc import Iterable
from functools import partial
from itertools import islice, takewhile

from ingress.inbox import merging
from ingress.inbox.merging import Follower
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import LineEvent, string, table
from ingress.routing import intent
from workers.jobs import Request

# The limit when `gather_seconds` is set or the burst has photos. Otherwise it is merging.MAX_MESSAGES.
_MAX_MESSAGES = 30
# LINE sends each photo of a set when its upload ends.
_PHOTO_SET_SECONDS = 8
_PHOTO_SET_POLL_SECONDS = 0.25
# Waiting leaves this much of the newest reply token for the turn, and this much of the first. The first
# token bounds the whole wait, so that someone who keeps writing is still answered.
_LEFT_OF_NEWEST_TOKEN = 45
_LEFT_OF_FIRST_TOKEN = 35


def followers(inbox: Inbox, request: Request) -> list[Follower] | None:
    """The messages that share the request's turn. None if it takes a turn alone, whatever may follow."""
    event, first, employee = request.event, request.payload.event, request.grant.employee
    if event.run_action or request.payload.merged:
        return None
    if not (employee.is_model and event.sender and _is_for_model(request, first)):
        return _plain(request, merging.waiting_behind(inbox, event, merging.MAX_MESSAGES - 1))
    waiting = merging.waiting_behind(inbox, event, _MAX_MESSAGES - 1)
    found = list(takewhile(partial(_joins, request), waiting))
    has_photo = first.kind == "image" or any(one.content.kind == "image" for one in found)
    return found if has_photo or employee.settings.runtime.gather_seconds else _plain(request, found)


def wait_until(inbox: Inbox, request: Request, burst: list[Follower]) -> float | None:
    """When to look again, if more of the burst may still come."""
    event = request.event
    quiet = request.grant.employee.settings.runtime.gather_seconds
    lacks_photos = _lacks_photos([request.payload.event, *(follower.content for follower in burst)])
    if not (quiet or lacks_photos):
        return None
    newest = burst[-1].event if burst else event
    until = min(
        newest.received_at + max(quiet, _PHOTO_SET_SECONDS if lacks_photos else 0),
        newest.deadline - _LEFT_OF_NEWEST_TOKEN,
        event.deadline - _LEFT_OF_FIRST_TOKEN,
    )
    # A message that could not join ends the burst. So does a time in the future, which means that the clock
    # was set back.
    if not newest.received_at <= inbox.now < until or merging.any_behind(inbox, newest):
        return None
    return min(until, inbox.now + _PHOTO_SET_POLL_SECONDS) if lacks_photos else until


def in_order(parts: list[LineEvent]) -> list[LineEvent]:
    """Sort the photos of each set, which arrive in any order.

    The set stands where its first photo arrived.
    """
    first_places: dict[str, int] = {}
    places = []
    for place, part in enumerate(parts):
        photo_set = table(part.message, "imageSet")
        set_id, index = string(photo_set, "id"), photo_set.get("index")
        first_place = first_places.setdefault(set_id, place) if set_id else place
        places.append((first_place, index if isinstance(index, int) else 0, place))
    return [parts[place] for _, _, place in sorted(places)]


def is_sticker_for_model(request: Request, part: LineEvent) -> bool:
    """In a group, most stickers are meant for other people."""
    is_addressed = request.event.one_to_one or "quotedMessageId" in part.message
    return request.grant.employee.is_model and is_addressed and intent.is_sticker_with_words(part)


def _joins(request: Request, follower: Follower) -> bool:
    part = follower.content
    # A sticker without words starts no turn, and must not cut a burst in two either.
    is_sticker = request.event.one_to_one and intent.of(part).kind == "sticker"
    return (
        follower.event.sender == request.event.sender
        and not follower.event.called
        # The turn answers with the last message's token, which must be as usable as the first's.
        and (_has_token(part) or not _has_token(request.payload.event))
        and (is_sticker or _is_for_model(request, part))
    )


def _has_token(part: LineEvent) -> bool:
    return bool(part.reply_token) and not part.redelivered


def _plain(request: Request, candidates: Iterable[Follower]) -> list[Follower] | None:
    if not request.event.one_to_one or request.event.called or not intent.is_plain(request.payload.event):
        return None
    plain = takewhile(lambda follower: intent.is_plain(follower.content), candidates)
    return list(islice(plain, merging.MAX_MESSAGES - 1))


def _is_for_model(request: Request, part: LineEvent) -> bool:
    """Whether it is something said to the model, and no command, decision or tap."""
    wanted = intent.of(part)
    if wanted.kind == "media":
        return part.kind in ("image", "audio") and request.grant.employee.can_read(part.kind)
    if wanted.kind == "sticker":
        return is_sticker_for_model(request, part)
    is_command = wanted.text.lstrip().startswith(("/", "／"))
    return wanted.kind in ("text", "edit") and part.type != "postback" and not is_command


def _lacks_photos(parts: list[LineEvent]) -> bool:
    sets = [table(part.message, "imageSet") for part in parts if "imageSet" in part.message]
    ids = [string(photo_set, "id") for photo_set in sets]
    # An old version of the app does not say how many there are.
    return any(
        not isinstance(total := photo_set.get("total"), int) or ids.count(set_id) < total
        for photo_set, set_id in zip(sets, ids, strict=True)
    )
