"""A repository on the loopback GitHub, and what people do to it. Each event gives a job to run."""

import json
from dataclasses import dataclass, field

import yaml

from skilleval_action.github.comment import CONTEXT, MARKER
from skilleval_action.init import workflows
from tests.support import judge
from tests.support.github_server import BOT, REPOSITORY, GitHubServer, now
from tests.support.repo import Repo, skill_md

MAINTAINER, STRANGER = "maintainer", "stranger"
ACTION = "example/skilleval-action@" + "0123456789" * 4
KEY = "made-up-model-key"
SESSION_COST = 0.01

# It answers with its prompt, its fixtures and its skill, so a skill's text decides its score.
AGENT = f"""\
prompt=$(cat)
echo "$prompt" >> "$LAB/sessions"
[ -e "$LAB/hook" ] && . "$LAB/hook"
echo '{{"cost_usd": {SESSION_COST}}}' > "$SKILLEVAL_USAGE_FILE"
echo "Answer to $prompt"
cat ./*.txt "$SKILLEVAL_SKILL_DIR/SKILL.md" 2>/dev/null
exit 0
"""
SETTINGS = """\
jobs = 2
[agent]
kind = "command"
command = ["sh", "agent.sh"]
env = ["LAB"]
[forks]
command_agent = true
"""
# A judge, and a writer of probes that replies with what `Project.write_probes` was given.
PROBES = {
    "writer.sh": 'cat > /dev/null; echo writer >> "$LAB/sessions"; cat "$LAB/probes"',
    "skilleval.toml": SETTINGS
    + f"[judge]\ncommand = {json.dumps(judge.COMMAND)}\n"
    + '[probes]\ncommand = ["sh", "writer.sh"]\nenv = ["LAB"]\n',
}


def probe(rule, before=None, after=None, wants=None):
    """A rule whose probe passes when the skill's text has `wants`, by default its own words."""
    claim = f'It says "{wants or after or before}".'
    return {"rule": rule, "before": before, "after": after, "prompt": rule, "claims": [claim]}


def suite(name, split="dev", wants="GOOD", cases=3):
    check = {"type": "contains", "value": wants}
    return [
        {
            "id": f"{split}{n}",
            "prompt": f"{name} {split} {n}",
            "split": split,
            "assertions": [check],
        }
        for n in range(cases)
    ]


def text(name, body):
    return {f"skills/{name}/SKILL.md": skill_md(name, body)}


def evals(name, cases):
    return {f"skills/{name}/evals/evals.json": {"evals": cases}}


def skill(name, body="GOOD", cases=None):
    return text(name, body) | evals(name, cases or suite(name))


@dataclass
class Job:
    """One run of a workflow, before it starts."""

    workflow: str
    event: str
    payload: dict
    sha: str
    ref: str
    id: int
    untrusted: bool = False
    attempt: int = 1
    inputs: dict = field(default_factory=dict)
    name: str | None = None
    """Which of the workflow's jobs, where it has several."""


class Project:
    def __init__(self, folder, files, workflow_files=None, **choices):
        self.folder, self.lab = folder, folder / "lab"
        self.lab.mkdir(parents=True)
        (self.lab / "sessions").touch()
        self.repo = Repo(folder / "origin")
        self.repo.git("config", "uploadpack.allowAnySHA1InWant", "true")
        self.github = GitHubServer(self.repo.root / ".git")
        self.github.roles[MAINTAINER] = "write"
        chosen = workflows.Choices(ACTION, baseline=True, **choices)
        self.workflows = workflow_files or workflows.render(chosen)
        self.github.workflows = {path.rpartition("/")[2] for path in self.workflows}
        self.repo.commit({"agent.sh": AGENT, "skilleval.toml": SETTINGS} | self.workflows | files)

    def write_probes(self, *rules):
        (self.lab / "probes").write_text(json.dumps({"rules": rules}))

    def commit(self, branch, files):
        self.repo.git("checkout", "-q", branch)
        return self.repo.commit(files)

    def open(self, files, *, fork=False, branch=None, author=None, base="main"):
        number = len(self.github.pulls) + 1
        branch = branch or f"topic-{number}"
        self.repo.git("branch", branch, base)
        owner = f"{STRANGER}/skills" if fork else REPOSITORY
        self.github.pulls[number] = pull = {
            "number": number,
            "state": "open",
            "merged_at": None,
            "labels": [],
            "user": {"login": author or (STRANGER if fork else MAINTAINER)},
            "head": {"ref": branch, "repo": {"full_name": owner}},
            "base": {"ref": base, "repo": {"full_name": REPOSITORY}},
        }
        self.push(pull, files)
        return pull

    def push(self, pull, files):
        pull["head"]["sha"] = self.commit(pull["head"]["ref"], files)
        self.repo.git("update-ref", f"refs/pull/{pull['number']}/head", "HEAD")
        self.test_merge(pull)
        return pull["head"]["sha"]

    def rebase(self, pull):
        self.repo.git("rebase", "-q", "main", pull["head"]["ref"])
        return self.push(pull, {})

    def test_merge(self, pull):
        pull["merge_commit_sha"] = self._merged(pull["base"]["ref"], pull["head"]["sha"])
        self.repo.git("update-ref", f"refs/pull/{pull['number']}/merge", pull["merge_commit_sha"])

    def retarget(self, pull, base):
        """GitHub may keep the test merge that it made for the old base, and here it does."""
        pull["base"]["ref"] = base
        return self.check(pull, "edited")

    def merge(self, pull):
        """Return the job that the merge starts on the default branch."""
        before = self.repo.git("rev-parse", "main")
        self.test_merge(pull)
        self.repo.git("checkout", "-q", "-B", "main", pull["merge_commit_sha"])
        pull.update(state="closed", merged_at=now())
        job = self._job("skilleval-follow-up.yml", "push", {"before": before})
        job.name, job.inputs = "warm", {"mode": "warm"}
        return job

    def after(self, check):
        """Return the job that the end of a check starts."""
        run = next(run for run in self.github.runs if run["id"] == check.id)
        payload = {"action": "completed", "workflow_run": run}
        job = self._job("skilleval-follow-up.yml", "workflow_run", payload)
        job.name = "fork-comment"
        return job

    def _merged(self, base, head):
        tree = self.repo.git("merge-tree", "--write-tree", base, head)
        return self.repo.git("commit-tree", tree, "-p", base, "-p", head, "-m", "Merge")

    def label(self, pull, name):
        pull["labels"].append({"name": name})
        return self.check(pull, "labeled")

    def check(self, pull, action="synchronize", *, approved=True):
        payload = json.loads(json.dumps({"action": action, "pull_request": pull}))
        ref = f"refs/pull/{pull['number']}/merge"
        job = self._job("skilleval.yml", "pull_request", payload, pull["merge_commit_sha"], ref)
        ours = pull["head"]["repo"]["full_name"] == REPOSITORY
        job.untrusted = not ours or pull["user"]["login"] == "dependabot[bot]"
        run = {"id": job.id, "workflow": job.workflow, "head_sha": pull["head"]["sha"]}
        run |= {"event": job.event, "head_branch": pull["head"]["ref"]}
        run["head_repository"] = pull["head"]["repo"]
        status, conclusion = ("queued", None) if approved else ("completed", "action_required")
        state = {"status": status, "conclusion": conclusion, "run_attempt": 1, "created_at": now()}
        self.github.runs.append(run | state)
        return job

    def say(self, pull, body, by=MAINTAINER):
        issue = {"number": pull["number"], "pull_request": {"url": "a link"}}
        said = self.github.add_comment(pull["number"], by, body)
        payload = {"action": "created", "issue": issue, "comment": said}
        return self._job("skilleval-commands.yml", "issue_comment", payload)

    def queue(self, pull):
        base = self.repo.git("rev-parse", "main")
        ref = f"refs/heads/gh-readonly-queue/main/pr-{pull['number']}-{base}"
        head = self._merged(base, pull["head"]["sha"])
        self.repo.git("update-ref", ref, head)
        group = {"head_sha": head, "head_ref": ref, "base_sha": base, "base_ref": "refs/heads/main"}
        payload = {"action": "checks_requested", "merge_group": group}
        return self._job("skilleval.yml", "merge_group", payload, head, ref)

    def tag(self, name):
        self.repo.git("tag", "-a", "-m", name, name, "main")
        return self._job("skilleval-release.yml", "push", {}, ref=f"refs/tags/{name}")

    def dispatch(self, **inputs):
        job = self._job("skilleval-release.yml", "workflow_dispatch", {"inputs": inputs})
        job.inputs = inputs
        return job

    def call_gate(self, event, payload):
        """A called workflow has its caller's event."""
        job = self._job("skilleval-release.yml", event, payload)
        job.inputs = {"mode": "release"}
        return job

    def push_to_main(self, files):
        before = self.repo.git("rev-parse", "main")
        self.commit("main", files)
        return self._job("skilleval-baseline.yml", "push", {"before": before})

    def schedule(self):
        return self._job("skilleval-baseline.yml", "schedule", {})

    def _job(self, workflow, event, payload, sha=None, ref="refs/heads/main"):
        sha = sha or self.repo.git("rev-parse", "main")
        return Job(workflow, event, payload, sha, ref, next(self.github.ids))

    def permissions(self, job):
        """Those that the workflow asks for. A fork's token can only read."""
        workflow = yaml.safe_load(self.workflows[f"{workflows.FOLDER}/{job.workflow}"])
        (asked,) = (v["permissions"] for k, v in workflow["jobs"].items() if job.name in (k, None))
        return dict.fromkeys(asked, "read") if job.untrusted else asked

    def finish(self, job, passed):
        for run in self.github.runs:
            if run["id"] == job.id:
                run.update(status="completed", conclusion="success" if passed else "failure")
                run["run_attempt"] = job.attempt
        job.attempt += 1

    def caches(self, job):
        """The scopes that a job can read, best first, and the one that it can write."""
        own, main = (self.folder / "caches" / ref for ref in (job.ref, "refs/heads/main"))
        return [own, main], None if job.event in ("issue_comment", "workflow_run") else own

    @property
    def sessions(self):
        return (self.lab / "sessions").read_text().splitlines()

    def bot_comments(self, pull):
        ours = (c for c in self.github.comments if c["number"] == pull["number"])
        return [one for one in ours if one["user"]["login"] == BOT]

    def comment(self, pull):
        """What people see of the one sticky comment."""
        (sticky,) = (c for c in self.bot_comments(pull) if c["body"].startswith(MARKER))
        return sticky["body"].partition("\n")[2]

    def replies(self, pull):
        bodies = (one["body"] for one in self.bot_comments(pull))
        return [body for body in bodies if not body.startswith(MARKER)]

    def states(self, sha, context=CONTEXT):
        on_it = (status for status in self.github.statuses if status["sha"] == sha)
        return [status["state"] for status in on_it if status["context"] == context]
