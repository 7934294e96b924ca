# The paper's model, with 18.6 million parameters.
size: base
# The order gives y_proc. Each process lists the site prefixes that its reconstruction favours.
processes:
  affective: [Fp, AF, F, FT, FC, T, C, TP, CP]
  motor: [FC, C, TP, CP, P, PO]
  other: null # every site
