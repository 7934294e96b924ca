extends: mental-arithmetic
caveat: Development data. Rest always comes first, so slow drift can reveal the class.
filter: null
detrend: true
