"""`lsmkv ui`: the inspector."""

from contextlib import closing

import click

from lsmkv._errors import UnsupportedError, import_extra


@click.command(context_settings={"show_default": True})
@click.argument("db", required=False)
@click.option("--port", default=8080, type=click.IntRange(0, 65_535), help="0 picks a free one.")
def command(db: str | None, port: int) -> None:
    """Serve a page that shows a database's data, and draws its engine at work.

    With DB, a folder, it watches read-only, beside any writer. Without, it is a playground.
    """
    if db is not None and "://" in db:
        raise UnsupportedError("the inspector draws a folder's files, so DB must be a folder")
    import_extra("flask", "ui")
    from lsmkv._inspector.playground import Playground
    from lsmkv._inspector.server import HOST, listen
    from lsmkv._inspector.watcher import Watcher

    with closing(Playground() if db is None else Watcher(db)) as source:
        server = listen(source, port)
        what = "The playground" if db is None else f"The inspector of {db}"
        click.echo(f"{what} is at http://{HOST}:{server.port}/ until you press Ctrl-C.")
        server.serve_forever()
