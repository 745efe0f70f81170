"""Small HTTP servers on loopback, on a thread of the test's process."""

import http.client
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class JsonServer(ThreadingHTTPServer):
    """A subclass's `answer(path, authorization, body)` returns a status and what to send."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.is_down, self.asked = False, []
        if certificate:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(certificate)
            self.socket = self.tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.asked.append(self.path)
        request = (self.path, self.headers.get("Authorization"), body)
        status, reply = (503, {}) if server.is_down else server.answer(*request)
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class PrefixProxy(JsonServer):
    """Serves a loopback port under a path prefix, with a page of its own while that is down."""

    def __init__(self, prefix):
        super().__init__()
        self.RequestHandlerClass, self.prefix, self.port = _Forwarder, prefix, None

    def handle_error(self, *_):
        """A browser hangs up on the calls that it abandons."""


class _Forwarder(_Handler):
    def do_GET(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.asked.append(self.path)
        if not self.path.startswith(server.prefix + "/"):
            return self.send_error(404)
        onward = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
        try:
            onward.request(self.command, self.path.removeprefix(server.prefix), body, self.headers)
            reply = onward.getresponse()
            data = reply.read()
        except OSError:
            return self.send_error(502)
        finally:
            onward.close()
        self.send_response_only(reply.status)
        for header in reply.getheaders():
            self.send_header(*header)
        self.end_headers()
        return self.wfile.write(data)

    do_POST = do_GET
