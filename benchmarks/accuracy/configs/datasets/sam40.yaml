description: SAM 40. Induced stress in 40 people, as EDF files of each task's first filtered trial.
citation: Ghosh et al. 2022, doi 10.6084/m9.figshare.14562090
folder: sam40
files: sub-{subject}_task-{task}.edf
process: affective
mains: null
