"""Why a runtime is down. The codes are stored with its hold, and appear in alerts and metrics."""

from ingress.inbox.explained_code import ExplainedCode
from ingress.platform.translations import OperatorText


class Cause(ExplainedCode):
    UNREACHABLE = "unreachable", OperatorText("It cannot be reached. Start it, or check its url.")
    NOT_RESPONDING = "not_responding", OperatorText("It takes requests, and does not answer them in time.")
    SERVER_ERROR = "server_error", OperatorText("It answers with an error of its own.")
    OVERLOADED = "overloaded", OperatorText("It says that it is overloaded or out of service.")
    RATE_LIMITED = "rate_limited", OperatorText("Its rate limit has been reached.")
    NOT_FOUND = "not_found", OperatorText("Nothing is served at its url. Start it, or check the url.")
    KEY_REJECTED = (
        "key_rejected",
        OperatorText("It rejects the key. Check api_key and headers, or a bot's channel secret."),
    )
    NO_CREDIT = "no_credit", OperatorText("The account has no credit left. Add credit at the provider.")
    UNKNOWN_MODEL = (
        "unknown_model",
        OperatorText("It has no model of that name. Check preferred under [model]."),
    )
    REQUEST_REFUSED = (
        "request_refused",
        OperatorText("It refuses even the simplest request. Check its log, its url and the model's name."),
    )
    MISCONFIGURED = "misconfigured", OperatorText("It cannot start with the employee's settings.")

    @classmethod
    def of(cls, code: str) -> "Cause":
        return next(cause for cause in cls if cause == code)

    @property
    def needs_operator(self) -> bool:
        """Whether the outage is unlikely to end until somebody acts."""
        return self in (
            *(Cause.KEY_REJECTED, Cause.NO_CREDIT, Cause.UNKNOWN_MODEL),
            *(Cause.REQUEST_REFUSED, Cause.MISCONFIGURED),
        )
