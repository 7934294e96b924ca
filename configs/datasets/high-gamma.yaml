description: High Gamma. 14 people move a hand or their feet, 128 channels.
citation: Schirrmeister et al. 2017, doi 10.1002/hbm.23730
licence: CC BY 4.0
gigabytes: 20
hours: 28.7
expect: {each: {subject: 1..14, set: [train, test]}}
download:
  url: https://web.gin.g-node.org/robintibor/high-gamma-dataset/raw/master/data/
  also_at: https://data.nemar.org/nm000172/v1.0.3/sourcedata/
  names: "{set}/{subject}.edf"
files: "**/{set:train|test}/{subject:d}.edf"
process: motor
mains: 50
