description: Resting State EEG Data. 22 people with eyes open and closed, 64 channels.
citation: Trujillo 2017, doi 10.18738/T8/EG0LJI
licence: CC0, unconfirmed
gigabytes: 0.6 # estimated
hours: 3.04
expect: {each: {subject: 1..22}}
download:
  url: https://dataverse.tdl.org/dataset.xhtml?persistentId=doi:10.18738/T8/EG0LJI
  listed_by: dataverse
files: "**/EEG_Cat_Study4_Resting_S{subject:d}.bdf"
process: other
mains: 60
