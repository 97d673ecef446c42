"""Files into a stream: checked like frames, stored in one commit, and accounted for in a receipt."""
