# Every setting's default is the paper's. A benchmark adds its own under `recipes.paper`.
description: The paper's recipe, for GPUs.
