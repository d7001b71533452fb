import re

from PIL import Image

from tests.workers.runtimes.turns import completion, serving


def test_photos_voice_quotes_taps_and_a_group_reach_the_model(service):
    said = []

    def respond(request):
        if request.path.endswith("/transcriptions"):
            return 200, {}, {"text": f"heard with {request.headers['Authorization']}"}
        said.append(request.json["messages"][-1]["content"])
        return completion(f"answer {len(said)}\n![](https://shop.example/a.jpg)\n[[choices: 2 | 1 | Six]]")

    Image.new("RGB", (8, 8)).save(photo := service.folder / "my cake.png")
    (voice := service.folder / "note.m4a").write_bytes(b"sound")
    service.write("keys/voice", "sesame")
    typed = [
        ":quote too early",
        f":photo '{photo}' '{photo}'",
        "1",
        "3",
        f":voice {voice}",
        ":quote this one",
    ]
    typed += [":tap book date=2030-01-02", ":photo missing.png", ":as Amy", "no nuts", ":as Ben", "3"]
    typed += [":quote-mine twice", ":alone", ":) bye"]
    with serving(respond) as server:
        service.employee(
            "baker",
            runtime={"provider": "openai_compat", "url": server.url},
            model={"vision": True, "speaker_names": True, "image_prefixes": ["https://shop.example"]},
            transcription={"url": server.url, "api_key": "secret://file/keys/voice"},
        )
        done = service.cli("simulate", "--employee", "baker", input="\n".join(typed))
    assert done.stdout.startswith("answer 1\n[picture: https://shop.example/a.jpg]\n[1] 2  [2] 1  [3] Six\n")
    assert done.returncode == 1 and "nothing to quote" in done.stderr and "missing.png" in done.stderr
    assert [part["type"] for part in said[0]] == ["text", "image_url", "image_url"]
    expected = [
        "\n1$",
        "\nSix$",
        "heard with Bearer sesame",
        "in reply to.*answer 4.*this one",
        "2030-01-02.*book",
    ]
    expected += ['"Amy".*no nuts', '"Ben".*Six', 'in reply to.*"Six".*twice', r"^⟦[^,]*⟧\n:\) bye"]
    for pattern, content in zip(expected, said[1:], strict=True):
        assert re.search(pattern, content, re.DOTALL), (pattern, content)
