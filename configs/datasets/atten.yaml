description: Shin 2018's discrimination/selection task. 26 people, go/no-go blocks and rest.
citation: Shin et al. 2018, doi 10.1038/sdata.2018.3
licence: none stated
gigabytes: 7
expect: {each: {subject: 1..26, run: 1..3}}
download:
  url: https://doc.ml.tu-berlin.de/simultaneous_EEG_NIRS/EEG/
  names: VP{subject:03}.zip
  archives: VP{subject}.zip
files: "**/VP{subject:d}/**/gonogo{run:d}.vhdr"
process: other
mains: 50
reader: atten
