"""Speed and quality of the clustering algorithms, beside their peers."""
