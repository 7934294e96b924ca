extends: ds002724
description: Listening to generated music on repeat visits. 10 people, 32 channels.
citation: Daly et al. 2020, doi 10.18112/openneuro.ds002724.v1.0.1
licence: CC0, or CC BY 4.0 by its README
gigabytes: 9.1
expect: {recordings: 96, subjects: 10}
process: affective
mains: 50
