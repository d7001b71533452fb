import re
from urllib.parse import quote

from tests.dashboard import Visitor


def test_a_file_with_a_full_width_space_in_its_name_can_be_downloaded(service, user):
    name = "報價單\u3000王小明.pdf"
    service.scripted()
    said = service.start().ask(user, f"sh:printf quote > '{name}'; echo '📎DELIVER：{name}'")
    assert said == f"A file is ready; download it from the Dashboard: {name}"
    manager = Visitor(service, "manager")
    download = manager.get(re.search(r'href="(/files/\d+)"', manager.get("/files").text)[1])
    assert download.content == b"quote" and quote(name) in download.headers["Content-Disposition"]
