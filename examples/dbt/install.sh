#!/bin/sh
# Install dbt and fim-sql into a virtual environment.
# usage: sh install.sh [DIRECTORY]   (default: .venv)
set -eu
environment=${1:-.venv}

python3 -m venv "$environment"
# dbt-core 1.12 downloads a binary from outside PyPI while it installs, so this example stays on 1.11.
"$environment/bin/pip" install -q -e "$(dirname "$0")/../.." "dbt-core>=1.11,<1.12" "dbt-duckdb>=1.12"
# dbt-core 1.11 pins mashumaro<3.15, which fails at import on Python 3.15. It runs correctly with the newer release.
"$environment/bin/pip" install -q --no-deps --upgrade "mashumaro>=3.23"
sh "$(dirname "$0")/write_macros.sh" "$environment/bin/fim-sql"
