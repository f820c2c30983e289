# A `command` agent that plays a case's takes in turn. It finds them by the prompt's first letters.
calls= triggered=false
call() { calls="$calls${calls:+,}{\"tool\": \"$1\", \"command\": \"$2\", \"input\": \"$2\"}"; }
fired() { triggered=true; }

stage="$STAGE/$(head -n 1 | LC_ALL=C tr -cd a-z | cut -c 1-100)"
[ -d "$stage" ] || exit 1
turn=0
until mkdir "$stage/turn$turn" 2>/dev/null; do turn=$((turn + 1)); done
. "$stage/take$((turn % $(ls "$stage" | grep -c take)))"
echo "{\"triggered\": $triggered, \"tool_calls\": [$calls]}" > "$SKILLEVAL_USAGE_FILE"
