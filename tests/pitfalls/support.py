from contextlib import contextmanager

MOB = {"o": {"is_mob": True, "mob_threshold": 10}}


@contextmanager
def during(fs, operation, ending, action):
    """Runs `action` once, just before the block's first such operation on such a file."""

    def observer(name, path):
        if name == operation and path.endswith(ending):
            fs.observer = None
            action()

    fs.observer = observer
    yield
    assert fs.observer is None, f"there was no {operation} of a {ending} file"
