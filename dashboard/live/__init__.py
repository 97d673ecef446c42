"""The live page, and the updates that its socket carries."""
