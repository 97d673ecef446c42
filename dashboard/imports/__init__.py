"""The upload page: files in, a preview, then a receipt."""
