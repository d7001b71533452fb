"""A message from staff begins on the host, and is still recorded at the edge before it is sent."""

from ingress.platform.digests import mask
from tests import dashboard
from tests.service import wait_for


def test_staff_answer_a_customer_who_came_through_the_edge(site, line, user):
    edge, host = site.edge().start(), site.host()
    host.employee(handover={"keywords": ["a person"]})
    host.start()
    host.wait(edge.say(user, "a person, please"), "completed", "with_staff")
    dashboard.admin(host).rpc("conversations.send", conversation=mask(user), text="Here I am")
    wait_for(lambda: line.texts(user)[1:] == ["Here I am"])
    finished = "SELECT 1 FROM duduclaw.events WHERE kind = 'staffMessage' AND finished_at IS NOT NULL"
    wait_for(lambda: len(site.sql(finished)) == 2 and not site.holds("Here I am"))
