description: BCI Competition 2020, track 3. 15 people imagine saying five phrases.
citation: Korea University 2020, https://osf.io/pq7vb/
licence: CC BY 4.0
gigabytes: 2.4 # estimated
expect: {each: {subject: 1..15, set: [Training, Validation, Test]}}
download: {url: https://api.osf.io/v2/nodes/pq7vb/files/osfstorage/, listed_by: osf}
files: # other tracks have files of the same names
  - "**/Track*3 */{set:Training|Validation|Test} set/Data_Sample{subject:d}.mat"
  - "{set:Training|Validation|Test} set/Data_Sample{subject:d}.mat"
companions: "**/{set} set/Track3_Answer Sheet_Test.xlsx"
process: other
mains: 60
key: epo_*.x
labels_key: epo_*.y
channels_key: epo_*.clab
sfreq_key: epo_*.fs
sfreq: 256
unit: uV
axes: [time, channel, trial]
overrides:
  - {where: {set: Test}, reader: bcic2020-test, labels_key: null}
