read -r prompt
skill=$(cat "$SKILLEVAL_SKILL_DIR/SKILL.md" 2>/dev/null)
case $skill in *"release note"*) echo "Note: $prompt" | tee note.md ;; *) echo "$prompt" ;; esac
case $skill in *"sign off"*) echo Regards ;; esac
echo '{"cost_usd": 0.01, "tool_calls": [{"tool": "Bash", "command": "ls"}]}' > "$SKILLEVAL_USAGE_FILE"
