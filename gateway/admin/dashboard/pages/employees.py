"""What the AI employees say: each one's persona and notices, and editing them."""

from urllib.parse import quote

from gateway.admin.dashboard.views import Page, PageRequest, Redirect, Result
from ingress.config.employee import Employee
from ingress.config.messages import NOTICES, NoticeText
from ingress.config.schema import Unreadable
from ingress.config.service import General
from ingress.config.settings import View
from ingress.inbox import previous_texts
from ingress.operations.employee_texts import PERSONA, EmployeeText, version
from ingress.platform.translations import ChatLanguage

# The notices that most customers see. Any other is collapsed until the owner has written a text for it.
_COMMON = ("welcome", "turn_failed", "delayed", "rate_limited", "attachment_unreadable")


def choose(request: PageRequest) -> Result:
    ids = request.context.settings.latest().roster.ids
    return Redirect(_address(ids[0])) if len(ids) == 1 else Page("employees", ids=ids)


def show(request: PageRequest) -> Result:
    employee, language = _employee(request)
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


def edit(request: PageRequest) -> Result:
    context, name = request.context, request.text("name")
    employee, language = _employee(request)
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
        draft=request.raw("text") if request.text("action") == "save" else text or "",
        previous=previous_texts.get(context.inbox, employee.id, name),
    )


def change(request: PageRequest) -> Result:
    context, name, seen = request.context, request.text("name"), request.text("version")
    text, admin = EmployeeText(context.settings, request.text("id"), name), context.user.email
    match request.choice("action", ("save", "default", "restore")):
        case "save":
            typed = request.text("text").replace("\r\n", "\n")
            text.save(
                context.inbox, admin, (f"{typed}\n" if typed else None) if name == PERSONA else typed, seen
            )
        case "default":
            text.save(context.inbox, admin, None, seen)
        case "restore":
            text.restore(context.inbox, admin, seen)
    return Redirect(f"{_address(request.text('id'))}/{name}", done="saved")


def _employee(request: PageRequest) -> tuple[Employee, ChatLanguage]:
    view = request.context.settings.latest()
    if not (employee := view.employee(request.text("id"))):
        raise request.not_found()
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
