"""Meter-data files in, readings out. `metering.formats.reader.read_file` is the way in."""
