"""The verbs with which another program reports its cycles."""
