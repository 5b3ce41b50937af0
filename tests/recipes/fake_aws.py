"""IMDSv2 and S3 on one loopback port. As a proxy it answers for S3 itself."""

import hashlib
import json
import threading
from collections.abc import Callable
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

ROLE = Credentials("ASIATESTKEY", "test/Secret+0123456789abcdefghijklmnopqr", "test/Session+" * 80 + "==")
IMDS_TOKEN = "test-imds-token=="
ROLES_PATH = "/latest/meta-data/iam/security-credentials/"


class FakeAws(ThreadingHTTPServer):
    def __init__(self, region: str, objects: dict[str, bytes]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.region = region
        self.objects = objects
        self.requests: list[str] = []
        # Runs while an S3 request is held, and may give the status to fail it with.
        self.on_download: Callable[[], int | None] = lambda: None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: FakeAws

    def log_message(self, format: str, *args: object) -> None:
        pass

    def reply(self, status: int, body: bytes = b"") -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_PUT(self) -> None:
        self.server.requests.append(self.path)
        if self.path == "/latest/api/token" and "X-aws-ec2-metadata-token-ttl-seconds" in self.headers:
            self.reply(200, IMDS_TOKEN.encode())
        else:
            self.reply(400)

    def do_GET(self) -> None:
        self.server.requests.append(self.path)
        path = urlsplit(self.path).path
        if path.startswith("/latest/"):
            self.metadata(path)
        elif status := self.server.on_download():
            self.reply(status)
        elif not self.is_signed(path):
            self.reply(403)
        elif path in self.server.objects:
            self.reply(200, self.server.objects[path])
        else:
            self.reply(404)

    def metadata(self, path: str) -> None:
        fields = {"Code": "Success", "AccessKeyId": ROLE.access_key, "SecretAccessKey": ROLE.secret_key, "Token": ROLE.token}
        pages = {ROLES_PATH: "masters.c", f"{ROLES_PATH}masters.c": json.dumps(fields, indent=2, separators=(",", " : "))}
        if self.headers["X-aws-ec2-metadata-token"] != IMDS_TOKEN:
            self.reply(401)
        elif path in pages:
            self.reply(200, pages[path].encode())
        else:
            self.reply(404)

    def is_signed(self, path: str) -> bool:
        """botocore signs the request again, with every x-amz- header, as S3 demands."""
        headers = {name.lower(): value for name, value in self.headers.items() if name.lower().startswith("x-amz-")}
        request = AWSRequest("GET", f"http://{self.headers['Host']}{path}", headers)
        request.context["timestamp"] = headers["x-amz-date"]
        signer = S3SigV4Auth(ROLE, "s3", self.server.region)
        signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
        signed = ";".join(sorted(["host", *headers]))
        skew = datetime.now(timezone.utc) - datetime.strptime(headers["x-amz-date"], "%Y%m%dT%H%M%S%z")
        return (
            self.headers["Authorization"]
            == f"AWS4-HMAC-SHA256 Credential={signer.scope(request)}, SignedHeaders={signed}, Signature={signature}"
            and headers["x-amz-security-token"] == ROLE.token
            and headers["x-amz-content-sha256"] == hashlib.sha256().hexdigest()
            and abs(skew.total_seconds()) < 900
        )
