"""Signing in and out, and one's own password."""

from gateway.admin.dashboard.visit import Answer, Page, Redirect, Visit, local
from ingress.operations import sign_in


def login_form(visit: Visit) -> Answer:
    return Page("login", home="/login", has_admin=visit.context.users.has_admin())


def login(visit: Visit) -> Answer:
    token = sign_in.sign_in(visit.context.users, visit.text("email"), visit.raw("password"))
    return Redirect(local(visit.text("next")), token)


def logout(visit: Visit) -> Answer:
    sign_in.revoke(visit.context.users, visit.token)
    return Redirect("/login", "")


def show(_: Visit) -> Answer:
    return Page("account", home="/account")


def change_password(visit: Visit) -> Answer:
    users, email = visit.context.users, visit.context.user.email
    sign_in.verify(users, email, visit.raw("current"))
    users.set_password(email, visit.new_password())
    return Redirect("/login", "", done="password")
