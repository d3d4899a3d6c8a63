from flows import *  # noqa: F403
