# What a dataset named by its OpenNeuro id is, unless a file of that name says more.
description: OpenNeuro's {id}.
citation: https://openneuro.org/datasets/{id}
licence: see its dataset_description.json
download: {url: "https://s3.amazonaws.com/openneuro.org/{id}/", listed_by: s3}
files: bids
process: other
mains: auto
