#!/usr/bin/env python
"""The same as the `gridclust` command."""

from gridclust.cli import main

if __name__ == "__main__":
    main()
