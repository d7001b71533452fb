import base64
import json
import sys

from tests.workers.runtimes.turns import make_turn
from workers.runtimes import claude, labels
from workers.runtimes.base import Attachment

RECORDER = """
import json, shutil, sys
open("prompt.json", "w").write(input())
shutil.copy(sys.argv[sys.argv.index("--system-prompt-file") + 1], "system.txt")
print(json.dumps({"type": "result", "result": "⟦a label that the model copied⟧\\n⟦and another⟧ A tart."}))
"""


def test_claude_gets_the_same_labels_and_an_earlier_photo(tmp_path):
    runtime = {"provider": "claude", "command": [sys.executable, "-c", RECORDER], "api_key": "key"}
    (tmp_path / "photo").write_bytes(b"PNG")
    photo = Attachment(tmp_path / "photo", "image/png")
    assert claude.run(make_turn(tmp_path, "", attachment=photo, runtime=runtime)) == "A tart."
    claude.run(turn := make_turn(tmp_path, "how much?", runtime=runtime))
    history, _, image, asked = json.loads((turn.employee.folder / "prompt.json").read_text())["message"][
        "content"
    ]
    assert "⟦a photo (image 1 of this message)⟧" in history["text"] and '"you":"A tart."' in history["text"]
    assert base64.b64decode(image["source"]["data"]) == b"PNG"
    assert asked["text"].startswith(f"⟦{labels.when(turn.incoming.messages[0].written_at, None)}⟧\nhow much?")
    assert labels.GUIDE in (turn.employee.folder / "system.txt").read_text()
