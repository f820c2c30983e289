if grep -q "Note: "; then met=true; else met=false; fi
echo "{\"claims\": [{\"id\": 1, \"evidence\": \"Its first word.\", \"met\": $met}]}"
echo '{"cost_usd": 0}' > "$SKILLEVAL_USAGE_FILE"
