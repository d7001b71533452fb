"""The `command` runtime: the operator's own program, with the text on stdin and the answer on stdout."""

from workers.runtimes import child, turn_file
from workers.runtimes.base import MAX_ANSWER_BYTES, Turn, TurnFailed
from workers.runtimes.workspace import workspace


def run(turn: Turn) -> str:
    name, *arguments = turn.employee.settings.runtime.command
    program = child.find_program(turn.employee, name)
    text = "\n".join(filter(None, [turn.text, *map(str, turn.attachments)]))
    answer = bytearray()
    with (
        workspace(turn.home) as folder,
        child.start(
            turn,
            folder,
            [str(program), *arguments],
            programs=[program],
            variables=turn_file.write(turn, folder),
        ) as process,
    ):
        process.send(text.encode(), last=True)
        for chunk in process.output():
            answer += chunk
            if len(answer) > MAX_ANSWER_BYTES:
                raise TurnFailed(f"answer over {MAX_ANSWER_BYTES} bytes")
    return answer.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").rstrip()
