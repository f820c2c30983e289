"""The GitHub Action and its bot: events, records, the comment and statuses."""
