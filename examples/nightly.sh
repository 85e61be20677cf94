#!/bin/sh
# Refresh the stored rules and their export, and tell the scheduler whether a retry may help.
# Usage: nightly.sh ORDERS.csv SHOP.duckdb RULES.parquet
set -u

summary=$(fim-sql mine "$1" --basket order_id --item product --min-support 2% --min-confidence 30% \
    --db "$2" --name nightly --rules-out "$3" --memory-limit 2GB --json --quiet)
status=$?

case $status in
    0) printf '%s\n' "$summary" | python3 -c 'import json, sys; print("{rules} rules from {baskets} baskets".format(**json.load(sys.stdin)))' ;;
    3) echo "The orders are unusable; last night's rules stay." >&2 ;;
    4) echo "Too many results, or too little memory: raise --min-support." >&2 ;;
    5) echo "The database or the disk is unavailable; try again later." >&2; status=75 ;;  # EX_TEMPFAIL
esac
exit $status
