"""Generate rules from itemsets, filter them, test them against the null model, and rank the findings."""
