"""The pages for accounts, and for a stream's settings, members, tokens and audit trail."""
