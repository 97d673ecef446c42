"""The analyst's pages: streams, shapes, meters and exceptions."""
