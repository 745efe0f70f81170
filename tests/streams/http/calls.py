"""A plain HTTP client that sends just what it is given."""

import http.client
import json
import socket
from dataclasses import dataclass

TOKEN = "sésame-0123456789"
BEARER = {"Authorization": f"Bearer {TOKEN}".encode()}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def call(worker, path, body=None, headers=None):
    """GET, or POST if there is a body. A dict or list is sent as JSON, an iterator in chunks."""
    if isinstance(body, dict | list):
        body = json.dumps(body).encode()
    headers = {"Content-Type": "application/json"} | (headers or {})
    connection = http.client.HTTPConnection("127.0.0.1", worker.port, timeout=60)
    try:
        connection.request("GET" if body is None else "POST", path, body, headers)
        return _reply(connection.getresponse())
    finally:
        connection.close()


def send_raw(worker, data):
    connection = socket.create_connection(("127.0.0.1", worker.port), timeout=60)
    connection.sendall(data)
    return connection


def reply_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return _reply(response)


def _reply(response):
    return Reply(response.status, response.headers, response.read())
