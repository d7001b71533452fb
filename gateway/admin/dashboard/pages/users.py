"""Managing the dashboard's users."""

from gateway.admin.dashboard.visit import Answer, Page, Redirect, Visit
from ingress.operations.users import ROLES


def show(visit: Visit) -> Answer:
    return Page("users", home="/users", users=visit.context.users.all(), roles=ROLES)


def change(visit: Visit) -> Answer:
    users, email = visit.context.users, visit.text("email")
    match visit.choice("action", ("add", "role", "password", "sign_out", "remove")):
        case "add":
            users.add(email, visit.new_password(), visit.text("role"))
        case "role":
            users.set_role(email, visit.text("role"))
        case "password":
            users.set_password(email, visit.new_password())
        case "sign_out":
            users.sign_out(email)
        case "remove":
            users.remove(email)
    me = users.get(visit.context.user.email)
    return Redirect("/users" if me and me.may("admin") else "/", done="saved")
