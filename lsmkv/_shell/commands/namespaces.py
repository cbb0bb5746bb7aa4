"""Commands for namespaces."""

from lsmkv._schema import namespace_of
from lsmkv._shell.commands.registry import command
from lsmkv._shell.session import Session
from lsmkv._shell.values import Value, matching, options_of, text


@command("namespace")
def create_namespace(shell: Session, namespace: Value, properties: Value = None) -> None:
    """Create a namespace. Its properties are ignored.

    create_namespace 'ns2'
    """
    unread = options_of(properties, "The properties")
    shell.db.create_namespace(text("The namespace", namespace))
    shell.ignore(unread, idle=unread)


@command("namespace")
def alter_namespace(shell: Session, namespace: Value, properties: Value) -> None:
    """Accepted with a notice: a namespace has no properties here.

    alter_namespace 'ns1', {METHOD => 'set', 'owner' => 'ann'}
    """
    shell.namespace(namespace)
    options_of(properties, "The properties")
    shell.out.notice("A namespace has no properties in lsmkv, so nothing was changed")


@command("namespace")
def drop_namespace(shell: Session, namespace: Value) -> None:
    """Drop a namespace, which must be empty.

    drop_namespace 'ns1'
    """
    shell.db.drop_namespace(shell.namespace(namespace))


@command("namespace")
def describe_namespace(shell: Session, namespace: Value) -> None:
    """Describe a namespace.

    describe_namespace 'ns1'
    """
    shell.out.line(f"DESCRIPTION\n{{NAME => '{shell.namespace(namespace)}'}}")


@command("namespace")
def list_namespace(shell: Session, regex: Value = b".*") -> None:
    """List the namespaces, or those that match a regular expression.

    list_namespace
    list_namespace 'ns.*'
    """
    shell.out.listing("NAMESPACE", matching(regex, shell.db.namespaces()))


@command("namespace")
def list_namespace_tables(shell: Session, namespace: Value) -> Value:
    """List a namespace's tables.

    list_namespace_tables 'ns1'
    """
    chosen = shell.namespace(namespace)
    names = [name.rpartition(":")[2] for name in shell.db.tables() if namespace_of(name) == chosen]
    shell.out.listing("TABLE", names)
    return [name.encode() for name in names]
