"""What the AI employees say: each one's persona and notices, and editing them."""

from urllib.parse import quote

from gateway.admin.dashboard.visit import Answer, Page, Redirect, Visit
from ingress.config.employee import Employee
from ingress.config.messages import NOTICES, NoticeText
from ingress.config.schema import Unreadable
from ingress.config.service import General
from ingress.config.settings import View
from ingress.inbox import previous_texts
from ingress.operations.employee_texts import PERSONA, EmployeeText, version
from ingress.platform.translations import ChatLanguage

# Those that most customers meet. The others are folded away until the owner has written one.
_COMMON = ("welcome", "turn_failed", "delayed", "rate_limited", "attachment_unreadable")


def choose(visit: Visit) -> Answer:
    ids = visit.context.settings.latest().roster.ids
    return Redirect(_address(ids[0])) if len(ids) == 1 else Page("employees", ids=ids)


def show(visit: Visit) -> Answer:
    employee, language = _employee(visit)
    own = employee.settings.messages
    notices = [
        {
            "name": name,
            "own": name in own,
            "text": own.get(name, _default(notice, language)),
            "common": name in _COMMON or name in own or name.startswith("handover"),
        }
        for name, notice in NOTICES.items()
    ]
    return Page("employee", employee=employee, address=_address(employee.id), wordings=notices)


def edit(visit: Visit) -> Answer:
    context, name = visit.context, visit.text("name")
    employee, language = _employee(visit)
    text, notice = EmployeeText(context.settings, employee.id, name).read(), NOTICES.get(name)
    return Page(
        "employee_text",
        home=f"{_address(employee.id)}/{name}",
        employee=employee,
        address=_address(employee.id),
        name=name,
        notice=notice,
        default=notice and _default(notice, language),
        text=text,
        version=version(text),
        # After a refusal, the form keeps what was typed.
        draft=visit.raw("text") if visit.text("action") == "save" else text or "",
        previous=previous_texts.get(context.inbox, employee.id, name),
    )


def change(visit: Visit) -> Answer:
    context, name, seen = visit.context, visit.text("name"), visit.text("version")
    text, admin = EmployeeText(context.settings, visit.text("id"), name), context.user.email
    match visit.choice("action", ("save", "default", "restore")):
        case "save":
            typed = visit.text("text").replace("\r\n", "\n")
            text.save(
                context.inbox, admin, (f"{typed}\n" if typed else None) if name == PERSONA else typed, seen
            )
        case "default":
            text.save(context.inbox, admin, None, seen)
        case "restore":
            text.restore(context.inbox, admin, seen)
    return Redirect(f"{_address(visit.text('id'))}/{name}", done="saved")


def _employee(visit: Visit) -> tuple[Employee, ChatLanguage]:
    view = visit.context.settings.latest()
    if not (employee := view.employee(visit.text("id"))):
        raise visit.not_found()
    return employee, employee.settings.agent.language or _default_language(view)


def _default_language(view: View) -> ChatLanguage:
    try:
        return view.salvaged_config.general.default_language
    except Unreadable:
        return General().default_language


def _default(notice: NoticeText, language: ChatLanguage) -> str:
    return notice.default.template(language).strip() if notice.default else ""


def _address(employee_id: str) -> str:
    return f"/employees/{quote(employee_id, safe='')}"
