"""Turn a file, table or frame into transactions: deduplicated baskets of integer item codes."""

from fim_sql.transactions.encoding import Transactions
from fim_sql.transactions.input_plan import InputPlan
from fim_sql.transactions.reading import Reading, read_transactions

__all__ = ["InputPlan", "Reading", "Transactions", "read_transactions"]
