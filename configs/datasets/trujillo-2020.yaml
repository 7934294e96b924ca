extends: trujillo-2017
description: Raw EEG Data. Two categorisation tasks, 64 channels.
citation: Trujillo 2020, doi 10.18738/T8/SS2NHB
gigabytes: 7 # estimated
hours: 34.35
expect: {recordings: 96}
download: {url: "https://dataverse.tdl.org/dataset.xhtml?persistentId=doi:10.18738/T8/SS2NHB"}
files: "**/EEG_Cat_Study4_{task}_S{subject:d}.bdf"
