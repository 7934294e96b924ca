description: Emobrain, from eNTERFACE'06. 5 people see emotional pictures in three sessions.
citation: Savran et al. 2006
licence: in its archive
access: agreement
apply: We know of no working address. Ask the eNTERFACE workshop, at enterface.net.
gigabytes: 4 # estimated
hours: 4.94
expect: {each: {subject: 1..5, session: 1..3}}
files: "**/Part{subject:d}_IAPS_SES{session:d}_EEG_fNIRS_*.bdf"
process: affective
mains: 50
overrides: # here, a file need not have these labels
  - paths: "*"
    channels: {Fp1: null, Fpz: null, Fp2: null, AF7: null, AFz: null, AF8: null,
      F5: null, F6: null, F7: null, F8: null} # reported unusable
