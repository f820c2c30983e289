"""A loopback registry for pip and npm, with packages that a test makes."""

import base64
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PASSWORD = "registry-password-canary"
BACKEND = """
import shutil, subprocess, zipfile
def build_wheel(folder, *_, **__):
    said = subprocess.run({command!r}, shell=True, capture_output=True, text=True).stdout
    shutil.copy({wheel!r}, folder)
    with zipfile.ZipFile(folder + "/" + {wheel!r}, "a") as wheel:
        wheel.writestr("said.py", "print(%r)" % said)
    return {wheel!r}
"""


def tar(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, content in files.items():
            content = content if isinstance(content, bytes) else content.encode()
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def wheel(name, version, requires=""):
    """Its module prints its name and version."""
    info, data = f"{name}-{version}.dist-info", io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(f"{name}.py", f"print('{name} {version}')")
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        archive.writestr(f"{info}/METADATA", metadata + (requires and f"Requires-Dist: {requires}"))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    return f"{name}-{version}-py3-none-any.whl", data.getvalue()


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.pages, self.asked, self.private = {}, [], False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def environ(self):
        return {
            "PIP_CONFIG_FILE": "/dev/null",
            "PIP_INDEX_URL": f"{self.url}/simple",
            "npm_config_registry": self.url,
        }

    def _list(self, name, file, data):
        self.pages[f"/files/{file}"] = data
        page = f"/simple/{name}/"
        self.pages[page] = self.pages.get(page, b"") + f'<a href="/files/{file}">a</a>'.encode()
        return f"{self.url}/files/{file}"

    def add_wheel(self, name, version="1.0", requires=""):
        self._list(name, *wheel(name, version, requires))

    def add_source(self, name, command):
        """Building it runs `command`, whose output the module `said` then prints."""
        file, data = wheel(name, "1.0")
        system = '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]'
        backend = BACKEND.format(command=command, wheel=file)
        files = {"pyproject.toml": system, "own.py": backend, file: data}
        return self._list(name, f"{name}-1.0.tar.gz", tar({f"a/{n}": c for n, c in files.items()}))

    def add_node(self, name, script=None):
        manifest = {"name": name, "version": "1.0.0"}
        manifest |= {"scripts": {"postinstall": script}, "hasInstallScript": True} if script else {}
        code = f"console.log('{name} 1.0.0')"
        files = {"package/package.json": json.dumps(manifest), "package/index.js": code}
        self.pages[f"/{name}.tgz"] = tar(files)
        versions = {"1.0.0": manifest | {"dist": {"tarball": f"{self.url}/{name}.tgz"}}}
        listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        self.pages[f"/{name}"] = json.dumps(listing).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        known = (PASSWORD, base64.b64encode(f"user:{PASSWORD}".encode()).decode())
        admitted = not self.server.private or self.headers.get("Authorization", "").endswith(known)
        page = self.server.pages.get(self.path, b"") if admitted else b""
        self.send_response(200 if page else 404 if admitted else 401)
        self.send_header("Content-Type", "text/html" if self.path[-1] == "/" else "text/plain")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, *_):
        pass
