"""What stored days say about a fixed set of shapes: their kW, their meters and the exceptions."""
