#!/bin/bash
# Has one release write a sample of all that it stores. Samples are never written again or edited.
# Usage: write_samples.sh SKILLEVAL FOLDER
# FOLDER/project holds the hand-written inputs. All else in FOLDER is the release's own output.
set -eu
skilleval=$1 samples=$(realpath "$2") scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export HOME=$scratch GIT_CONFIG_NOSYSTEM=1
for role in AUTHOR COMMITTER; do
  export "GIT_${role}_NAME=Test" "GIT_${role}_EMAIL=test@example.com" "GIT_${role}_DATE=1735732800 +0000"
done
cp -r "$samples/project" "$scratch/project"
cd "$scratch/project"
git init -q -b main && git add -A && git commit -qm Start
store=(--cache ../store)

"$skilleval" split notes
"$skilleval" run notes --runs 1 "${store[@]}" --out ../report
"$skilleval" grade notes "${store[@]}" --review --json > ../review.json
mapfile -t ids < <(python3 -c 'import json
for shown in json.load(open("../review.json"))["skills"][0]["review"][:2]: print(shown["id"])')
"$skilleval" grade notes "${store[@]}" --verdict "${ids[0]}=agree" --verdict "${ids[1]}=agree"
"$skilleval" migrate every-key
"$skilleval" run every-key --runs 1 "${store[@]}" --out ../report-every-key
git add -A && git commit -qm Start --amend
git archive main | tar -x -C "$samples/project"

"$skilleval" hillclimb notes --rounds 1 "${store[@]}" --out ../hillclimb \
  --proposer-command "cat patch.json"
git fast-export --reference-excluded-parents --branches='hillclimb/*' ^main > ../hillclimb/branch.txt
cp -r .git/skilleval/hillclimb ../journals

rm skilleval.toml
"$skilleval" init --action example/skilleval@v1
cp skilleval.toml "$samples/written-by-init.toml"

rm -f ../*/.gitignore ../journals/*/lock ../*/*.html ../report*/{report.md,benchmark.json}
cp -r ../report* ../hillclimb ../journals "$samples"
tar -czf "$samples/store.tar.gz" --owner=0 --group=0 --numeric-owner -C .. store
