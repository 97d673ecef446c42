"""The embedded stack: what `gridclust up` downloads, starts and keeps running."""
