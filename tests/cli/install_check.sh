#!/usr/bin/env bash
# Installs the last commit in two new environments, from a built wheel and, with SQL, from a git
# URL, and runs `lsmkv demo` in each, outside the checkout. $PYTHON needs the `build` package.
set -euo pipefail

python=${PYTHON:-python3}
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

check() {
    local name=$1 source=$2
    echo "== Installing from a $name"
    "$python" -m venv "$name"
    "$name/bin/pip" install --quiet --disable-pip-version-check "$source"

    local package
    package=$("$name/bin/python" -c 'import lsmkv; print(lsmkv.__path__[0])')
    # Grammars, Thrift definitions and web pages are not modules, so a build can forget them.
    git -C source/lsmkv ls-files | while read -r file; do
        test -f "$package/$file" || { echo "lsmkv/$file was not installed" >&2; exit 1; }
    done

    "$name/bin/lsmkv" demo "$name-db"
    "$name/bin/python" -m lsmkv stats "$name-db" > /dev/null
    "$name/bin/python" source/examples/objects.py "$name-db"
}

git clone --quiet "$checkout" source
"$python" -m build --outdir dist source > build.log 2>&1 || { cat build.log; exit 1; }
check wheel dist/*.whl
check git-url "lsmkv[sql] @ git+file://localhost$scratch/source"
git-url/bin/lsmkv sql git-url-db 'SELECT count(*) FROM objects' --format csv | grep 80
wheel/bin/lsmkv --help > /dev/null  # loads every command, with no extra installed
echo "== Both installations work"
