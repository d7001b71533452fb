"""Managing the dashboard's users."""

from gateway.admin.dashboard.views import Page, PageRequest, Redirect, Result
from ingress.operations.users import ROLES


def show(request: PageRequest) -> Result:
    return Page("users", home="/users", users=request.context.users.all(), roles=ROLES)


def change(request: PageRequest) -> Result:
    users, email = request.context.users, request.text("email")
    match request.choice("action", ("add", "role", "password", "sign_out", "remove")):
        case "add":
            users.add(email, request.new_password(), request.text("role"))
        case "role":
            users.set_role(email, request.text("role"))
        case "password":
            users.set_password(email, request.new_password())
        case "sign_out":
            users.sign_out(email)
        case "remove":
            users.remove(email)
    me = users.get(request.context.user.email)
    return Redirect("/users" if me and me.may("admin") else "/", done="saved")
