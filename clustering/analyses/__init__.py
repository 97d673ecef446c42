"""Offline runs on a stream's stored days, and what is read from them afterwards."""
