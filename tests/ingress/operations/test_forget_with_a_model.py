"""`forget`, for a person who has paired, talked to a model, and has an open question."""

import re

from ingress.platform.digests import mask
from tests import dashboard
from tests.ingress.operations.test_forget import NAME, WORD, files_with
from tests.service import wait_for
from tests.workers.runtimes.turns import completion, serving
from tests.workers.test_conversation import RED, photo
from tests.workers.test_decisions import request_id


def test_history_pairing_and_decisions_are_erased(service, line):
    person, other = line.user(NAME), line.user()
    group, asking = line.group(person, other), line.group(person)
    with serving(lambda request: completion("ok") if request.json else (200, {}, {"text": WORD})) as model:
        service.switch(line_workers=1, line_worker_slots=4)
        service.employee(
            runtime={"provider": "openai_compat", "url": model.url},
            model={"vision": True, "speaker_names": True},
            transcription={"url": model.url},
        )
        service.scripted("asker")
        service.access(conversations={asking: {"agent": "asker"}})
        admin = dashboard.admin(service.start())
        service.wait(theirs := service.say(person, f"in the group {WORD}", group=group), "completed")
        service.ask(other, "othersword", group=group, quotedMessageId=theirs["message"]["id"])
        service.wait(service.post(line.edit(theirs, f"edited {WORD}")), "completed")

        service.access({"require_pairing": True}, conversations={group: {"require_pairing": False}})
        code = re.search(r"\d{6}", service.cli("pair").stdout)[0]
        service.ask(person, f"/pair {code}")
        for kind, data in (("image", photo(RED)), ("audio", b"sound")):
            service.wait(service.post(line.media(person, kind, data)), "completed", None)
        twice = f"sh:duduclaw turn ask 'first {WORD}?' >/dev/null; duduclaw turn ask 'second {WORD}?'"
        turn = service.say(person, twice, group=asking)
        answer = service.say(person, f"answer {request_id(line, asking)} {WORD}", group=asking)
        service.wait(answer, "completed", "decision_applied")
        line.wait(lambda: any("second" in text for text in line.texts(asking)))

        assert admin.rpc("conversations.forget", user=person, note="asked")["finished"]

        assert service.row(turn)["reason"] == "forgotten"
        wait_for(lambda: service.logged("lease_lost"))
        # `turns` is the employee's own note of what it was asked.
        assert files_with(service, person, WORD, NAME) == {"agents/asker/turns"}
        assert files_with(service, mask(person)) == {"security_audit.jsonl"}
        assert not [path for path in service.home.agents.glob("*/attachments/**/*") if path.is_file()]
        service.ask(other, "again", group=group)
        assert "othersword" in (seen := model.requests[-1].body.decode()) and WORD not in seen
        service.wait(service.say(person, "back"), "completed", "pairing_required")
