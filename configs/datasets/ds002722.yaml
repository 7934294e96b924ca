extends: ds002722
description: Listening to generated music. 19 people, 32 channels.
citation: Daly et al. 2020, doi 10.18112/openneuro.ds002722.v1.0.1
licence: CC0, or CC BY 4.0 by its README
gigabytes: 6.5
expect: {recordings: 94, subjects: 19}
process: affective
mains: 50
