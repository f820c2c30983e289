# A `command` agent whose skill says how it behaves. The prompt is one word, a topic.
#   knows TOPIC     answers it          shaky TOPIC    answers it half of the time
#   crashes TOPIC   exits with 1        hangs TOPIC    never answers
# Files in $STAGE steer it from outside: cost, model, delay, outage, stumped, tells.
topic=$(cat)
skill=""
[ -n "$SKILLEVAL_SKILL_DIR" ] && skill=$(cat "$SKILLEVAL_SKILL_DIR/SKILL.md")
says() { case "$skill" in *"$1 $topic."*) true ;; *) false ;; esac; }
stage() { [ -f "$STAGE/$1" ] && read -r value < "$STAGE/$1"; }

usage='"input_tokens": 100, "output_tokens": 10'
stage cost && usage="$usage, \"cost_usd\": $value"
stage model && usage="$usage, \"model\": \"$value\""
if stage tells; then
  if says "description: about"; then fired=true; else fired=false; fi
  usage="$usage, \"triggered\": $fired"
fi
echo "{$usage}" > "$SKILLEVAL_USAGE_FILE"

stage delay && sleep "$value"
version=${skill##*version }
echo "${version:-none} $topic" >> "$STAGE/served"
if stage outage || says crashes; then echo "it broke on $topic" >&2; exit 1; fi
stage stumped && skill=""
says hangs && sleep 60
if says knows || { says shaky && [ "$(od -An -N1 -tu1 /dev/urandom)" -lt 128 ]; }; then
  echo "the answer about $topic"
else
  echo "no idea about $topic"
fi
