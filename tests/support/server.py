"""A web server on loopback, for the files of one folder."""

import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.server.folder / self.path.partition("?")[0].lstrip("/")
        time.sleep(server.delay)
        if server.is_gone:
            return
        if not path.is_file():
            self.send_error(404)
            return
        size, asked = path.stat().st_size, re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        is_ranged = asked and server.sends_ranges
        start, end = (int(asked[1]), min(int(asked[2]) + 1, size)) if is_ranged else (0, size)
        server.sent.append((self.path, start, end - start))
        server.sent_at.append(time.monotonic())
        self.send_response(206 if is_ranged else 200)
        if is_ranged:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
        self.send_header("Content-Length", str(end - start))
        self.send_header("ETag", str(path.stat().st_mtime_ns))
        self.end_headers()
        with path.open("rb") as file, suppress(OSError):
            file.seek(start)
            while server.trickles:
                time.sleep(0.01), self.wfile.write(file.read(1))
            self.wfile.write(file.read(end - start))

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serving(folder, delay=0):
    """`sent` lists the path, the start and the length of each reply. While `is_gone`, it drops every request."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.folder, server.delay, server.sent, server.sends_ranges, server.is_gone = folder, delay, [], True, False
        server.sent_at, server.trickles = [], False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
