description: SEED-V. 16 people watch 15 films of five emotions on each of three days.
citation: Liu et al. 2021
licence: academic use
access: agreement
apply: Apply at https://bcmi.sjtu.edu.cn/home/seed/seed-v.html and sign the agreement.
gigabytes: 40 # estimated
expect: {each: {subject: 1..16, session: 1..3}}
files: "**/{subject:d}_{session:01}_{date:08}*.cnt"
one_file_per: [subject, session] # 7_1_20180411_repaired.cnt, the 49th file, lacks FC4
process: affective
mains: 50
sample_bits: 32
overrides: # the files hold no events
  - where: {session: 1}
    trials:
      - {onset: 30, end: 102, event: happy}
      - {onset: 132, end: 228, event: fear}
      - {onset: 287, end: 524, event: neutral}
      - {onset: 555, end: 742, event: sad}
      - {onset: 773, end: 920, event: disgust}
      - {onset: 982, end: 1240, event: happy}
      - {onset: 1271, end: 1568, event: fear}
      - {onset: 1628, end: 1697, event: neutral}
      - {onset: 1730, end: 1994, event: sad}
      - {onset: 2025, end: 2166, event: disgust}
      - {onset: 2227, end: 2401, event: happy}
      - {onset: 2435, end: 2607, event: fear}
      - {onset: 2667, end: 2901, event: neutral}
      - {onset: 2932, end: 3172, event: sad}
      - {onset: 3204, end: 3359, event: disgust}
  - where: {session: 2}
    trials:
      - {onset: 30, end: 267, event: sad}
      - {onset: 299, end: 488, event: fear}
      - {onset: 548, end: 614, event: neutral}
      - {onset: 646, end: 773, event: disgust}
      - {onset: 836, end: 967, event: happy}
      - {onset: 1000, end: 1059, event: happy}
      - {onset: 1091, end: 1331, event: disgust}
      - {onset: 1392, end: 1622, event: neutral}
      - {onset: 1657, end: 1777, event: sad}
      - {onset: 1809, end: 1908, event: fear}
      - {onset: 1966, end: 2153, event: neutral}
      - {onset: 2186, end: 2302, event: happy}
      - {onset: 2333, end: 2428, event: fear}
      - {onset: 2490, end: 2709, event: sad}
      - {onset: 2741, end: 2817, event: disgust}
  - where: {session: 3}
    trials:
      - {onset: 30, end: 321, event: sad}
      - {onset: 353, end: 418, event: fear}
      - {onset: 478, end: 643, event: neutral}
      - {onset: 674, end: 764, event: disgust}
      - {onset: 825, end: 877, event: happy}
      - {onset: 908, end: 1147, event: happy}
      - {onset: 1200, end: 1284, event: disgust}
      - {onset: 1346, end: 1418, event: neutral}
      - {onset: 1451, end: 1679, event: sad}
      - {onset: 1711, end: 1996, event: fear}
      - {onset: 2055, end: 2275, event: neutral}
      - {onset: 2307, end: 2425, event: happy}
      - {onset: 2457, end: 2664, event: fear}
      - {onset: 2726, end: 2857, event: sad}
      - {onset: 2888, end: 3066, event: disgust}
