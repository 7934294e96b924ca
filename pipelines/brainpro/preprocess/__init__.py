"""From a recording to windows: electrode mapping, filtering and cutting."""
