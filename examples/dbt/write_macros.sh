#!/bin/sh
# Save the output of `fim-sql macros` as a dbt macro. A project that commits the file needs no fim-sql to run.
# usage: sh write_macros.sh [FIM_SQL]   (default: fim-sql)
set -eu
directory=$(dirname "$0")/macros
sql=$("${1:-fim-sql}" macros --temporary)

mkdir -p "$directory"
printf '%s\n' '{% macro create_fim_sql_macros() %}' "$sql" '{% endmacro %}' >"$directory/fim_sql.sql"
