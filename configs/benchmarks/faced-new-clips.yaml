extends: faced
description: FACED, tested on unseen people watching an unseen clip of each emotion.
caveat: Each class is tested on one clip.
protocols:
  sound:
    train: {subject: 0..79, part: &seen [1, 2, 4, 5, 7, 8, 10, 11, 13..15, 17, 18, 20, 21, 23, 24, 26, 27]}
    validation: {subject: 80..99, part: *seen}
    test: {subject: 100..122, part: [3, 6, 9, 12, 16, 19, 22, 25, 28]}
    expect: {train: 4560, validation: 1140, test: 621}
