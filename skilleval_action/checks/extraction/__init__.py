"""Gets the text out of a document. It is copied into the sandbox, and runs there on its own."""
