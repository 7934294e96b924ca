extends: ds002721
description: Listening to film music. 31 people, 19 channels.
citation: Daly et al. 2020, doi 10.18112/openneuro.ds002721.v1.0.2
licence: CC0, or CC BY 4.0 by its README
gigabytes: 3.6
expect: {recordings: 185, subjects: 31}
process: affective
process_rules:
  - where: {task: [run1, run6]} # rest
    process: other
mains: 50
