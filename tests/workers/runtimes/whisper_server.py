"""An OpenAI-compatible /audio/transcriptions around a Whisper model: whisper_server.py MODEL PORT

It runs in the environment of real_models.txt. `transformers serve` reads M4A only with a library that needs
CUDA, whereas a pipeline uses ffmpeg.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

import uvicorn
from fastapi import FastAPI, UploadFile
from transformers import pipeline

app = FastAPI()
whisper = pipeline("automatic-speech-recognition", model=sys.argv[1], device="cpu")


@app.get("/health")
def health():
    return {}


@app.post("/v1/audio/transcriptions")
def transcribe(file: UploadFile):
    # Its index is at its end, so ffmpeg cannot read an M4A from a pipe.
    with NamedTemporaryFile(suffix=Path(file.filename).suffix) as saved:
        saved.write(file.file.read())
        saved.flush()
        command = ["ffmpeg", "-nostdin", "-loglevel", "error", "-i", saved.name, "-f", "wav", "-"]
        return whisper(subprocess.check_output(command))


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]))
