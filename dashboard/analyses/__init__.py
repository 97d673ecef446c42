"""The pages of offline analyses: their list, one run, and migration between its shapes."""
