"""One small suite in each foreign format, for `skills/sql-review`."""

import json

from tests.suites.reading import EVALS, SKILL
from tests.support.repo import skill_md


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


FINDINGS = {
    EVALS: {
        "skill_name": "sql-review",
        "benchmark_question": "Does it find slow queries?",
        "benchmark_config": {"holdout_evals": [2]},
        "evals": [
            {
                "id": 1,
                "prompt": "Review this.",
                "files": ["evals/fixtures/q.sql"],
                "split": "dev",
                "eval_type": "forced_skill_quality",
                "grading_mode": "json_exact",
                "expectations": ["Identifies the scan"],
                "ground_truth": {"rules": ["full_scan"]},
                "expected_json": {
                    "overall_verdict": "unsafe",
                    "expected_findings": [{"rule": "full_scan", "severity": "must-fail"}],
                    "forbidden_findings": [{"rule": "*", "target": "users"}],
                },
            },
            {
                "id": 2,
                "prompt": "Two",
                "grading_mode": "prose_heuristic",
                "expectations": ["Notes x"],
            },
            {"id": 3, "prompt": "Three", "eval_type": "routing_trigger", "skill_expected": False},
            {"id": 4, "eval_type": "analyzer_regression", "ground_truth": {"rules": []}},
            {
                "id": 5,
                "prompt": "Five",
                "split": "adversarial",
                "eval_type": "blind_e2e",
                "grading_mode": "deterministic",
                "expected_json": {"overall_verdict": "clean"},
            },
        ],
    },
    f"{SKILL}/evals/fixtures/q.sql": "select * from orders\n",
}

LINES = {
    "evals/review/cases.jsonl": jsonl(
        {
            "id": "a",
            "input": "And now?",
            "setup": {
                "fixture": "shop",
                "skills": ["skills/sql-review", "skills/style"],
                "priorTurns": ["Look at db/q.sql"],
            },
            "claims": ["Adds an index", {"text": "Keeps the data", "hardFail": True}],
            "judgeContext": "The table is large.",
            "why_hard": "Two turns.",
        },
        {"id": "b", "input": "Safe?", "expect": "yes"},
    ),
    "evals/review/split.json": {"train": ["a"], "test": ["b"], "seed": 1},
    "evals/review/judge.md": "Be strict.",
    "evals/review/fixtures/shop/db/q.sql": "select 1",
    "skills/style/SKILL.md": skill_md("style", "Write plainly."),
}

PLUGIN = {
    "evals/slow-query/case.yaml": """
schema_version: "1.1"
name: slow-query
context: {scaffold_script: make.sh}
execution: {prompt: Why is it slow?, max_turns: 5, timeout_seconds: 90}
graders:
  - {type: llm, criteria: PASS if it names the scan.}
  - {type: tool_used, tool: Skill, input_match: sql-review}
  - {type: tool_used, tool: Bash, input_match: DROP, min: 0, max: 0}
  - {type: regex, pattern: ^index, flags: mi}
  - {type: tool_order, before: Read, after: Edit}
""",
    "evals/slow-query/make.sh": "touch q.sql\n",
    "evals/holdout-joins/prompt.md": "---\nmax_turns: 3\n---\nMend the join.\n",
    "evals/holdout-joins/graders/1.md": "---\ntype: llm\nweight: 2\n---\nUses a left join.\n",
}

DOTNET = {
    "tests/db/sql-review/eval.yaml": """
scenarios:
  - name: Finds the scan
    prompt: Review it.
    setup:
      files: [{path: src/q.sql, source: ../../tests/db/sql-review/fixtures/a.sql}]
    assertions:
      - {type: output_contains, value: Index}
      - {type: output_not_matches, pattern: ^drop}
      - {type: exit_success}
    rubric: [Explains why]
    timeout: 120
""",
    "tests/db/sql-review/fixtures/a.sql": "select 1",
}

STIMULI = {
    "evals/sql-review/eval.yaml": """
defaults: {timeout: 5m}
stimuli:
  - name: routes
    prompt: Is this query slow?
    graders: [{type: skill-invocation, config: {required: [sql-review]}}]
  - name: mends
    turns: [Hello, Mend it]
    tags: {tier: smoke}
    graders:
      - {type: file-matches, config: {path: q.sql, pattern: LIMIT}}
      - {type: output-not-contains, config: {substring: sorry}}
""",
}

TESSL = {
    "evals/sql-review-scenario-1/task.md": "# Tune the query\n",
    "evals/sql-review-scenario-1/criteria.json": {
        "context": "About indexes.",
        "type": "weighted_checklist",
        "checklist": [{"name": "index", "description": "Adds an index", "max_score": 12}],
    },
}

WAZA = {
    f"{SKILL}/eval.yaml": """
skill: sql-review
config: {timeout_seconds: 200}
graders:
  - {type: text, config: {regex_not_match: [crashed]}}
  - {type: code, config: {assertions: ["len(errors) == 0"]}}
tasks: [tasks/*.yaml]
""",
    f"{SKILL}/tasks/one.yaml": """
id: one
inputs: {prompt: Explain it, files: [{path: q.sql}]}
expected: {output_contains: [join], output_contains_any: [a+, b]}
""",
    f"{SKILL}/fixtures/q.sql": "select 1",
    f"{SKILL}/trigger_tests.yaml": """
should_trigger_prompts: [{prompt: Review my SQL, reason: Direct}]
should_not_trigger_prompts: [Write a poem]
""",
}

SKILLGRADE = {
    f"{SKILL}/eval.yaml": """
defaults: {timeout: 60}
tasks:
  - name: lint
    instruction: Lint q.sql.
    workspace:
      - {src: fixtures/a.sql, dest: q.sql}
      - {src: fixtures/sqlint, dest: /usr/local/bin/sqlint, chmod: +x}
    graders:
      - {type: deterministic, run: bash graders/check.sh, weight: 0.7}
      - {type: llm_rubric, rubric: Used the linter., weight: 0.3}
""",
    f"{SKILL}/fixtures/a.sql": "select 1",
    f"{SKILL}/fixtures/sqlint": "#!/bin/sh\n",
    f"{SKILL}/graders/check.sh": "echo 1",
}

PROMPTFOO = {
    "evals/prompts/sql-review.yaml": """
prompts: ["Review this {{dialect}}: {{ code }}"]
defaultTest:
  vars: {dialect: SQLite}
  assert: [{type: not-icontains, value: sorry}]
tests:
  - description: A scan
    vars: {code: select 1}
    assert:
      - {type: llm-rubric, value: "Knows {{dialect}}"}
      - {type: javascript, value: output.length > 1}
""",
}

ALL = {
    "findings": FINDINGS,
    "lines": LINES,
    "plugin": PLUGIN,
    "dotnet": DOTNET,
    "stimuli": STIMULI,
    "tessl": TESSL,
    "waza": WAZA,
    "skillgrade": SKILLGRADE,
    "promptfoo": PROMPTFOO,
}
