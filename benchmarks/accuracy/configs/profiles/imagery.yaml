description: Five people's motor imagery, after pretraining on SAM 40 and Mental Arithmetic.
model: small
corpus: [sam40, eegmat]
benchmarks: [five-people-imagery]
