"""Pi as a host. `extension/` runs inside Pi and relays to one resident process of this package."""
