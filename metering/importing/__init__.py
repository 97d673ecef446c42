"""Files into a stream: checked like frames, stored in one commit, and counted in a receipt."""
