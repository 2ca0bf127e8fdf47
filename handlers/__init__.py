"""Every way in. A handler acknowledges, parses, calls one function of `bot`, and replies."""
