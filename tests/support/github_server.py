"""A GitHub on loopback: one repository, over REST and git, with tokens, forks and size limits."""

import base64
import io
import itertools
import json
import re
import subprocess
import tempfile
import threading
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import ThreadingUnixStreamServer
from urllib.parse import parse_qsl, urlencode, urlsplit

REPOSITORY = "acme/skills"
BOT = "github-actions[bot]"
# As on GitHub Enterprise Server, so that every test shows that the prefix is kept.
API = "/api/v3"
MAX_COMMENT = 65_536
RETENTION = timedelta(days=90)
RERUN_WINDOW, MAX_ATTEMPTS = timedelta(days=30), 50
API_VERSION = "2022-11-28"
ROUTES = []


class Refusal(Exception):
    def __init__(self, status, message):
        self.status, self.message = status, message


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: object
    login: str | None = None
    status: int = 0
    version: str | None = None


@dataclass
class Fault:
    """Answers matching requests with an error: before doing what they ask, or after."""

    method: str
    path: str
    status: int = 502
    times: int = 1_000
    after: bool = False


@dataclass
class Token:
    permissions: dict
    login: str = BOT


@dataclass
class State:
    pulls: dict = field(default_factory=dict)
    comments: list = field(default_factory=list)
    statuses: list = field(default_factory=list)
    reactions: list = field(default_factory=list)
    runs: list = field(default_factory=list)
    reruns: list = field(default_factory=list)
    artifacts: list = field(default_factory=list)
    roles: dict = field(default_factory=dict)
    workflows: set = field(default_factory=set)
    unindexed: set = field(default_factory=set)
    """Pull requests that search does not find yet."""


def now():
    return datetime.now(UTC).isoformat()


def route(method, path, permission):
    pattern = re.compile(path.replace("~", f"/repos/{REPOSITORY}").replace("*", "([^/]+)"))
    return lambda handler: ROUTES.append((method, pattern, permission, handler)) or handler


class GitHubServer(State):
    def __init__(self, bare):
        super().__init__()
        self.bare, self.tokens, self.requests, self.faults = bare, {}, [], []
        self.ids = itertools.count(1000)
        self.lock = threading.Lock()
        self._interruptions = []
        self._folder = tempfile.TemporaryDirectory()
        self.unix_socket = f"{self._folder.name}/github"
        self._servers = [
            ThreadingHTTPServer(("127.0.0.1", 0), _Handler),
            ThreadingUnixStreamServer(self.unix_socket, _Handler),
        ]
        self.port = self._servers[0].server_port
        self.url = f"http://127.0.0.1:{self.port}"
        self.api_url = self.url + API
        for server in self._servers:
            server.github = self
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()
        self._folder.cleanup()

    def token(self, permissions, login=BOT):
        secret = f"{'ghs' if login.endswith('[bot]') else 'ghp'}_madeup{next(self.ids)}"
        self.tokens[secret] = Token({"metadata": "read", **permissions}, login)
        return secret

    def add_comment(self, number, login, body):
        user = {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}
        comment = {"id": next(self.ids), "number": number, "user": user, "created_at": now()}
        self.comments.append(comment | {"body": body})
        return self.comments[-1]

    def add_artifact(self, run, name, folder):
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as archive:
            for path in folder.rglob("[!.]*"):
                archive.write(path, path.relative_to(folder))
        self.artifacts.append(
            {"id": next(self.ids), "run": run, "name": name, "zip": data.getvalue()}
        )

    def pass_time(self, days):
        """Ages the statuses and runs, and deletes those past their retention."""
        for kept in (self.statuses, self.runs):
            for one in kept:
                created = datetime.fromisoformat(one["created_at"]) - timedelta(days=days)
                one["created_at"] = created.isoformat()
            kept[:] = [one for one in kept if _age(one) < RETENTION]

    def before(self, method, path, action):
        """Calls `action` once, while the next matching request waits to be served."""
        self._interruptions.append((method, path, action))

    def interrupt(self, request):
        for one in self._interruptions:
            method, path, action = one
            if method == request.method and re.search(path, request.path):
                self._interruptions.remove(one)
                return action()
        return None

    def answer(self, request, secret):
        token = self.tokens.get(secret)
        if token is None:
            raise Refusal(401, "Bad credentials")
        request.login = token.login
        for method, pattern, permission, handler in ROUTES:
            if method == request.method and (match := pattern.fullmatch(request.path)):
                enough = ("read", "write") if method == "GET" else ("write",)
                if token.permissions.get(permission) not in enough:
                    raise Refusal(403, "Resource not accessible by integration")
                self._fail(request, after=False)
                result = handler(self, request, *match.groups())
                self._fail(request, after=True)
                return result
        raise Refusal(404, "Not Found")

    def _fail(self, request, after):
        for fault in self.faults:
            applies = fault.method == request.method and re.search(fault.path, request.path)
            if applies and fault.times and fault.after == after:
                fault.times -= 1
                raise Refusal(fault.status, "Server Error")

    @route("GET", "/user", "metadata")
    def _user(self, request):
        if request.login.endswith("[bot]"):
            raise Refusal(403, "Resource not accessible by integration")
        return {"login": request.login}

    @route("GET", "~/collaborators/*/permission", "metadata")
    def _permission(self, request, login):
        return {"permission": self.roles.get(login, "read")}

    @route("GET", "~/pulls/*", "pull-requests")
    def _pull(self, request, number):
        pull = self.pulls[int(number)]
        # A later version of the API is reported to drop this field.
        hidden = () if request.version == API_VERSION else ("merge_commit_sha",)
        return {name: value for name, value in pull.items() if name not in hidden}

    @route("GET", "~/pulls", "pull-requests")
    def _pulls(self, request):
        def label(head):
            return f"{head['repo']['full_name'].partition('/')[0]}:{head['ref']}"

        wanted = request.query["state"], request.query["head"]
        return [
            pull for pull in self.pulls.values() if (pull["state"], label(pull["head"])) == wanted
        ]

    @route("GET", "~/commits/*/pulls", "pull-requests")
    def _pulls_of_commit(self, request, sha):
        return [p for p in self.pulls.values() if p["merged_at"] and p["merge_commit_sha"] == sha]

    @route("GET", "/search/issues", "pull-requests")
    def _search(self, request):
        words = re.search('"(.*)"', request.query["q"])[1]
        numbers = {comment["number"] for comment in self.comments if words in comment["body"]}
        numbers -= self.unindexed
        items = [self.pulls[n] for n in sorted(numbers) if self.pulls[n]["merged_at"]]
        return {"total_count": len(items), "incomplete_results": False, "items": items}

    @route("GET", "~/issues/*/comments", "pull-requests")
    def _comments(self, request, number):
        return [comment for comment in self.comments if comment["number"] == int(number)]

    @route("POST", "~/issues/*/comments", "pull-requests")
    def _create_comment(self, request, number):
        return self.add_comment(int(number), request.login, _comment_body(request))

    @route("PATCH", "~/issues/comments/*", "pull-requests")
    def _edit_comment(self, request, id):
        for comment in self.comments:
            if comment["id"] == int(id):
                comment["body"] = _comment_body(request)
                return comment
        raise Refusal(404, "Not Found")

    @route("DELETE", "~/issues/comments/*", "pull-requests")
    def _delete_comment(self, request, id):
        self.comments[:] = [comment for comment in self.comments if comment["id"] != int(id)]
        return {}

    @route("POST", "~/issues/comments/*/reactions", "pull-requests")
    def _react(self, request, id):
        self.reactions.append((int(id), request.body["content"]))
        return {"id": next(self.ids), **request.body}

    @route("GET", "~/commits/*/statuses", "statuses")
    def _statuses(self, request, sha):
        return [status for status in reversed(self.statuses) if status["sha"] == sha]

    @route("POST", "~/statuses/*", "statuses")
    def _create_status(self, request, sha):
        description = request.body.get("description", "")
        if len(description) > 140 or max(description, default="") > "\uffff":
            raise Refusal(422, "Validation Failed")
        known = subprocess.run(["git", "cat-file", "-e", sha], cwd=self.bare, capture_output=True)
        if known.returncode or len(sha) != 40 or len(request.body["context"]) > 255:
            raise Refusal(422, "Validation Failed")
        self.statuses.append(
            {"id": next(self.ids), "sha": sha, "created_at": now(), **request.body}
        )
        return self.statuses[-1]

    @route("GET", "~/actions/workflows/*/runs", "actions")
    def _runs(self, request, workflow):
        if workflow not in self.workflows:
            raise Refusal(404, "Not Found")
        wanted = {"workflow": workflow, "head_branch": request.query["branch"]}
        wanted |= {name: value for name, value in request.query.items() if name == "head_sha"}
        runs = [run for run in reversed(self.runs) if wanted.items() <= run.items()]
        return {"total_count": len(runs), "workflow_runs": runs}

    @route("GET", "~/actions/runs/*/artifacts", "actions")
    def _artifacts(self, request, run):
        address = f"{self.api_url}/repos/{REPOSITORY}/actions/artifacts"
        found = [
            {"id": one["id"], "name": one["name"], "expired": False}
            | {
                "size_in_bytes": len(one["zip"]),
                "archive_download_url": f"{address}/{one['id']}/zip",
            }
            for one in self.artifacts
            if one["run"] == int(run)
        ]
        return {"total_count": len(found), "artifacts": found}

    @route("GET", "~/actions/artifacts/*/zip", "actions")
    def _download(self, request, id):
        return next(one["zip"] for one in self.artifacts if one["id"] == int(id))

    @route("POST", "~/actions/runs/*/rerun", "actions")
    def _rerun(self, request, id):
        """Like GitHub, it starts a run that awaits approval without asking for any."""
        run = next(run for run in self.runs if run["id"] == int(id))
        if run["status"] != "completed":
            raise Refusal(403, "This workflow is already running")
        if _age(run) > RERUN_WINDOW:
            message = "Unable to retry this workflow run because it was created over a month ago"
            raise Refusal(403, message)
        if run["run_attempt"] > MAX_ATTEMPTS:
            raise Refusal(403, "This workflow run cannot be rerun")
        self.reruns.append(int(id))
        return {}


def _age(record):
    return datetime.now(UTC) - datetime.fromisoformat(record["created_at"])


def _comment_body(request):
    if len(request.body["body"]) > MAX_COMMENT:
        raise Refusal(422, "Body is too long (maximum is 65536 characters)")
    return request.body["body"]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        (self._api if url.path.startswith(API) else self._git)(self.server.github, url, body)

    do_POST = do_PATCH = do_DELETE = do_GET

    def _send(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _api(self, github, url, body):
        query = dict(parse_qsl(url.query))
        request = Request(
            self.command, url.path.removeprefix(API), query, json.loads(body or "null")
        )
        request.version = self.headers.get("X-GitHub-Api-Version")
        headers = {"Content-Type": "application/json"}
        github.interrupt(request)
        with github.lock:
            github.requests.append(request)
            try:
                result = github.answer(
                    request, self.headers.get("Authorization", " ").split(" ")[1]
                )
                request.status = 201 if self.command == "POST" else 200
            except Refusal as refusal:
                result, request.status = {"message": refusal.message}, refusal.status
        if isinstance(result, list):
            size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
            if len(result) > page * size:
                following = urlencode(query | {"page": page + 1})
                headers["Link"] = f'<{github.url}{url.path}?{following}>; rel="next"'
            result = result[(page - 1) * size : page * size]
        body = result if isinstance(result, bytes) else json.dumps(result).encode()
        self._send(request.status, headers, body)

    def _git(self, github, url, body):
        """The repository is private: a fetch needs `contents`, and a push needs to write them."""
        given = self.headers.get_all("Authorization", [])
        secrets = [base64.b64decode(one.split()[1]).decode().partition(":")[2] for one in given]
        token = github.tokens.get(secrets[0]) if len(secrets) == 1 else None
        enough = ("write",) if "git-receive-pack" in self.path else ("read", "write")
        if not token or token.permissions.get("contents") not in enough:
            return self._send(403, {}, b"")
        environment = {
            "GIT_PROJECT_ROOT": str(github.bare),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": token.login,
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": url.path.removeprefix(f"/{REPOSITORY}"),
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=body, env=environment, capture_output=True
        )
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self._send(int(headers.pop("Status", "200")[:3]), headers, content)
