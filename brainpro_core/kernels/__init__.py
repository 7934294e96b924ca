"""Fast implementations of the front end, one for each kind of device."""
