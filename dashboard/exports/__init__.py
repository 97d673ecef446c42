"""Tables of days, meters, shapes, curves and exceptions, as CSV, Parquet or JSON."""
