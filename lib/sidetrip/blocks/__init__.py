"""The history cut into blocks: some users, and all that is needed to make their lists."""
