description: 61 children with ADHD and 60 without, during a visual attention task.
citation: Nasrabadi et al. 2020, doi 10.21227/rzfh-zn36
folder: adhd
files: "{group}/{subject}.mat"
process: other
mains: 50
sfreq: 128
unit: uV
scale: 0.2 # no unit is stated, and this gives a usual size
channels: [Fp1, Fp2, F3, F4, C3, C4, P3, P4, O1, O2, F7, F8, T7, T8, P7, P8, Fz, Cz, Pz]
