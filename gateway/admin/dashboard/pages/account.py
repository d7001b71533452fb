"""Signing in and out, and one's own password."""

from gateway.admin.dashboard.views import Page, PageRequest, Redirect, Result, local
from ingress.operations import sign_in


def login_form(request: PageRequest) -> Result:
    return Page("login", home="/login", has_admin=request.context.users.has_admin())


def login(request: PageRequest) -> Result:
    token = sign_in.sign_in(request.context.users, request.text("email"), request.raw("password"))
    return Redirect(local(request.text("next")), token)


def logout(request: PageRequest) -> Result:
    sign_in.revoke(request.context.users, request.token)
    return Redirect("/login", "")


def show(_: PageRequest) -> Result:
    return Page("account", home="/account")


def change_password(request: PageRequest) -> Result:
    users, email = request.context.users, request.context.user.email
    sign_in.verify(users, email, request.raw("current"))
    users.set_password(email, request.new_password())
    return Redirect("/login", "", done="password")
