"""Sentence embeddings over HTTP. Requests that reach different workers run as one batch.

gunicorn --preload --workers 8 --chdir docs/examples embedding_service:app
curl 127.0.0.1:8000/embed -d '{"texts": ["A cat sits outside."]}'
"""

import json
from typing import Any

import flask
from minilm import MAX_TEXTS, Embedder
from werkzeug import exceptions

import ckclient

MAX_BYTES, DEADLINE_SECONDS = 1 << 20, 10

app = flask.Flask(__name__)
app.config["MAX_CONTENT_LENGTH"] = MAX_BYTES + 1  # where a body of unstated length is cut short
embedder = Embedder()


def read_texts() -> list[str]:
    request = flask.request
    if (request.content_length or 0) > MAX_BYTES or len(request.get_data()) > MAX_BYTES:
        flask.abort(413, f"the body has more than {MAX_BYTES} bytes")
    try:
        body = json.loads(request.get_data())
    except (ValueError, RecursionError) as error:
        flask.abort(400, f"the body is not JSON: {error}")
    texts = body.get("texts") if isinstance(body, dict) else None
    if not isinstance(texts, list):
        flask.abort(400, 'the body must be an object with a list, as in {"texts": ["..."]}')
    if len(texts) > MAX_TEXTS:
        flask.abort(413, f"there are {len(texts)} texts; the most is {MAX_TEXTS}")
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            flask.abort(400, f"texts[{index}] is not a string")
        try:
            text.encode()
        except UnicodeError:
            flask.abort(400, f"texts[{index}] has half of a surrogate pair")
    return texts


@app.post("/embed")
def embed() -> dict[str, Any]:
    texts = read_texts()
    with ckclient.policy(deadline=DEADLINE_SECONDS):
        return {"embeddings": embedder.embed(texts).tolist()}


@app.errorhandler(exceptions.HTTPException)
def refuse(error: exceptions.HTTPException) -> Any:
    headers = [each for each in error.get_headers() if each[0] != "Content-Type"]
    return {"error": error.description}, error.code, headers


@app.errorhandler(ckclient.Error)
def fail(error: ckclient.Error) -> Any:
    app.logger.error("%s", error)  # it may name paths, which are not for the caller
    return {"error": f"the model is unavailable ({error.status})"}, 503
