size: base
