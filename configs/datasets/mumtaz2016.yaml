description: Healthy (H) and depressed (MDD) people at rest, with eyes closed (C) and open (O).
citation: Mumtaz 2016, figshare article 4244171
licence: CC BY 4.0
gigabytes: 0.85
expect: {recordings: 119, subjects: 63}
download:
  url: https://api.figshare.com/v2/articles/4244171/versions/2/files
  listed_by: figshare
  checksums: mumtaz2016.md5
files: # some names have two spaces
  - "**/*_{group:H|MDD} S{number:d} *E{eyes:C|O}.edf" # with its id, if uploaded twice
  - "**/{group:H|MDD} S{number:d} *E{eyes:C|O}.edf"
subject: "{group} S{number}" # numbers repeat across the groups
one_file_per: [subject, eyes]
process: other
mains: 50
