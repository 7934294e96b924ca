description: Seven emotions, from 1 s windows of each film.
caveat: Each session shows five of the seven emotions, so recognising the session rules out two.
dataset: seed-vii
filter: {low: 0.1, high: 75}
windows: {seconds: 1, per_event: all}
keep_faults: true
classes:
  happy: {event: happy}
  surprise: {event: surprise}
  neutral: {event: neutral}
  sad: {event: sad}
  disgust: {event: disgust}
  fear: {event: fear}
  anger: {event: anger}
protocols:
  sound:
    train: 1..12
    validation: 13..16
    test: 17..20
    expect: &counts {subjects: 20, windows: 281679, unconfirmed: windows}
    caveat: Whether these people also took part in other SEED sets is unknown.
  reference: # a CNT file has one session's 20 trials, and a MAT file all 80
    within_subject: true
    train: {event_number: [1..10, 21..30, 41..50, 61..70]}
    validation: {event_number: [11..15, 31..35, 51..55, 71..75]}
    test: {event_number: [16..20, 36..40, 56..60, 76..80]}
    expect: *counts
finetuning: {branches: [affective]} # the paper's
recipes:
  paper: {learning_rate: 3e-4, hidden_factor: 8, pooling: all}
