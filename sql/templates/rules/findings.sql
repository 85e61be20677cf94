{# The search for findings. docs/findings.md states the conditions and the ranking.

   `list_id` is the segment if each segment has a ranking of its own, and otherwise 0. A rule's `baseline` is the
   highest count that a simpler explanation gives it: the null model, or a rule with one item fewer. #}
{% from "rules/macros.sql" import confidence_order, list_without, segment_join_condition, rule_id, rule_items %}
{% from "rules/significance.sql" import excess_score, log_p_at_least %}

{# ---- The rules to test ---- #}

{# The rules with one item in the consequent; an itemset's most confident rule is always among them. Rules are left
   out if they contain `uncategorized`, or two categories that co-occur because they share a product. #}
{% macro eligible_rules(rules, transactions, overlapping_pairs, uncategorized, per_segment) %}
select
    rules.*,
    segments.segment_id,
    {{ "segments.segment_id" if per_segment else 0 }} as list_id,
    {{ d.length("rules.antecedent") }} + 1 as size
from {{ rules }} as rules
join {{ transactions.segments }} as segments on {{ segment_join_condition("rules", transactions.is_segmented) }}
where {{ d.length("rules.consequent") }} = 1
  and not {{ d.contains(rule_items("rules"), uncategorized | literal) }}
{% if overlapping_pairs %}
  and rules.rule_id not in (
    select rule_id
    from (
        select rule_id, item, {{ d.unnest("items") }} as other
        from (
            select rule_id, {{ rule_items("rules") }} as items, {{ d.unnest(rule_items("rules")) }} as item
            from {{ rules }} as rules
            where {{ d.length("consequent") }} = 1
        ) as members
    ) as pairs
    join {{ overlapping_pairs }} as overlapping on overlapping.item = pairs.item and overlapping.other = pairs.other
  )
{% endif %}
{% endmacro %}

{# Each pair in its more confident direction, and the shortest long rules, by leverage. #}
{% macro tested_rules(rules, max_long_rules) %}
with long_rules as (
    select * from {{ rules }} as rules where size > 2 order by size, leverage * baskets desc, rule_id
    limit {{ max_long_rules }}
)
select *
from {{ rules }} as rules
where size = 2
qualify row_number() over (partition by itemset_id order by {{ confidence_order() }}) = 1
union all
select * from long_rules
{% endmacro %}

{% macro pair_rules(rules) %}select * from {{ rules }} as rules where size = 2{% endmacro %}

{# The rules of highest leverage in each list, one for each itemset. The most confident rule of a closed itemset would
   often have as its consequent an item that is in every basket. #}
{% macro strongest_rules(rules, limit) %}
select *
from (
    select *
    from {{ rules }} as rules
    qualify row_number() over (partition by itemset_id order by leverage desc, {{ confidence_order() }}) = 1
) as rules
qualify row_number() over (partition by list_id order by leverage * baskets desc, size, rule_id) <= {{ limit }}
{% endmacro %}

{# A weighted Bonferroni correction over every rule that the items could form, for each segment and rule size.
   The segments share `error_rate` equally, and the sizes take a half of it, a quarter, and so on. Within a size, a
   rule's weight is its antecedent's share of all antecedents in the baskets, times its consequent's share of all lines.
   `log_alpha` omits the two sides' own counts. A basket of z items has fewer than z^k / k! antecedents of k items,
   and Stirling's formula is below k!.
   `size_lift` is the lift of two rare, unrelated items, which exceeds 1 only because basket sizes differ. #}
{% macro significance_thresholds(rules, size_levels, has_sizes, error_rate) %}
with sizes as (
    select distinct segment_id, size, least(size - 1, 30) as k from {{ rules }} as rules
),
totals as (
    select count(distinct segment_id) as segment_count from sizes
)
select
    sizes.segment_id,
    sizes.size,
    ln({{ error_rate }} / cast(segment_count as double)) - (sizes.size - 1) * ln(2)
        - ln(sum(basket_count * cast(max_code_count as double)))
        - ln(sum(basket_count * power(max_code_count, k))) + k * (ln(k) - 1) + ln(2 * pi() * k) / 2 as log_alpha,
    {{ "cast(sum(basket_count) as double) * sum(ordered_pair_count) / power(sum(line_count), 2)" if has_sizes else 1 }}
        as size_lift
from {{ size_levels }} as levels
join sizes on sizes.segment_id = levels.segment_id
cross join totals
group by sizes.segment_id, sizes.size, k, segment_count
{% endmacro %}

{# ---- Tests of a row of `rules`, joined to its row of `thresholds` ---- #}

{% macro join_thresholds(criteria) -%}
join {{ criteria.thresholds }} as thresholds
    on thresholds.segment_id = rules.segment_id and thresholds.size = rules.size
{%- endmacro %}

{# Whether the odds of a success in `trials` are at least `ratio` times the odds that `expected` implies. #}
{% macro has_odds_ratio(expected, trials, ratio) -%}
rules.support_count * ({{ trials }} - {{ expected }})
    >= {{ ratio }} * {{ expected }} * ({{ trials }} - rules.support_count)
{%- endmacro %}

{% macro beats_null_model(criteria, design_effect=1) -%}
{{ has_odds_ratio("rules.expected", "rules.trial_count", criteria.min_odds_ratio) }}
and {{ log_p_at_least("rules.support_count", "rules.expected", "rules.trial_count", design_effect) }}
    <= thresholds.log_alpha + ln(rules.antecedent_count) + ln(rules.consequent_count)
{%- endmacro %}

{# ---- Candidates ---- #}

{# A row for each long rule and each `item` of its antecedent: the parent, which is the rule without that item. #}
{% macro parent_rules(rules, items, segments) %}
with members as (
    select *, {{ d.unnest("antecedent") }} as item from {{ rules }} as rules where size > 2
)
select
    members.rule_id as child_id,
    {{ list_without("members.antecedent", "members.item") }} as antecedent,
    members.consequent,
    cast(members.item as string) as item,
    items.signature as item_signature,
    {{ d.xor("segments.signature", "items.signature") }} as item_id,
    {{ d.xor("members.itemset_id", "items.signature") }} as itemset_id,
    {{ d.xor("members.antecedent_id", "items.signature") }} as antecedent_id
from members
join {{ items }} as items on items.item = members.item
join {{ segments }} as segments on segments.segment_id = members.segment_id
{% endmacro %}

{% macro parent_itemsets(parents) %}
select itemset_id as signature, {{ rule_items("parents") }} as items from {{ parents }} as parents
union all
select antecedent_id, {{ d.text_list("antecedent") }} from {{ parents }} as parents
union all
select item_id, {{ d.list(["item"]) }} from {{ parents }} as parents
{% endmacro %}

{% macro parents_with_counts(parents, supports) %}
select parents.*, itemsets.support_count, antecedents.support_count as antecedent_count,
       items.support_count as item_count
from {{ parents }} as parents
join {{ supports }} as itemsets on itemsets.signature = parents.itemset_id
join {{ supports }} as antecedents on antecedents.signature = parents.antecedent_id
join {{ supports }} as items on items.signature = parents.item_id
{% endmacro %}

{# One row for each itemset that can be a finding, with an upper bound on its score.
   `estimated_rules` have their expected counts. The long `rules` have none yet, and must beat their best parent.
   A longer antecedent selects larger baskets, so the odds must rise by more than that explains. #}
{% macro candidates(estimated_rules, rules, parents, criteria) %}
with long_rules as (
    select rules.*, rules.antecedent_count * best_parents.confidence as baseline
    from {{ rules }} as rules
    join (
        select child_id, max(support_count / cast(antecedent_count as double)) as confidence
        from {{ parents }} as parents
        group by child_id
    ) as best_parents on best_parents.child_id = rules.rule_id
),
improving_rules as (
    select rules.*,
           {{ log_p_at_least("rules.support_count", "baseline", "rules.antecedent_count") }} as log_p_improvement
    from long_rules as rules
    {{ join_thresholds(criteria) }}
    where {{ has_odds_ratio("baseline", "rules.antecedent_count", "least(thresholds.size_lift, 2)") }}
),
passing_rules as (
    select rule_id, list_id, {{ rule_items("rules") }} as items, support_count, expected, expected as baseline,
           cast(null as double) as log_p_improvement
    from {{ estimated_rules }} as rules
    {{ join_thresholds(criteria) }}
    where {{ beats_null_model(criteria) }}
    union all
    select rule_id, list_id, {{ rule_items("rules") }}, support_count, null, baseline, log_p_improvement
    from (
        select *
        from improving_rules
        where log_p_improvement <= {{ criteria.log_improvement_alpha }}
        qualify row_number() over (partition by itemset_id order by {{ confidence_order() }}) = 1
    ) as rules
)
select
    rule_id, list_id, items, expected, baseline, log_p_improvement,
    {{ excess_score("support_count", "baseline") }} as strength
from passing_rules
{% endmacro %}

{# One row for each item and attribute value that it shares with another item. A value's weight is its information
   content, and `total_weight` is the item's sum. A value of one item alone, such as a name, has no row. #}
{% macro attribute_weights(products, attributes) %}
with item_values as (
    select item, {{ d.unnest_numbered(d.list(attributes | map("identifier") | list), "value", "attribute") }}
    from {{ products }} as products
),
counted as (
    select *, count(*) over (partition by attribute, value) as item_count from item_values where value is not null
),
weighted as (
    select item, attribute, value,
           cast(ln(totals.item_count / cast(counted.item_count as double)) as decimal(18, 9)) as weight
    from counted
    cross join (select count(*) as item_count from {{ products }} as products) as totals
    where counted.item_count > 1
)
select item, attribute, value, weight, sum(weight) over (partition by item) as total_weight
from weighted
where weight > 0
{% endmacro %}

{# `candidates` with `novelty`, (1 - similarity)^2 of the consequent and its most similar antecedent item, and with
   `max_score`. The floor on `novelty` keeps findings of identical products in order of strength. #}
{% macro candidates_with_novelty(candidates, attribute_weights) %}
{% if attribute_weights %}
with pairs as (
    select rule_id, {{ d.last("items") }} as consequent, {{ d.unnest("items") }} as item
    from {{ candidates }} as candidates
),
similarities as (
    select rule_id, max(similarity) as similarity
    from (
        select pairs.rule_id,
               2 * cast(sum(y.weight) as double) / cast(max(x.total_weight + y.total_weight) as double) as similarity
        from pairs
        join {{ attribute_weights }} as x on x.item = pairs.item
        left join {{ attribute_weights }} as y
            on y.item = pairs.consequent and y.attribute = x.attribute and y.value = x.value
        where pairs.item <> pairs.consequent
        group by pairs.rule_id, pairs.item
    ) as pairs
    group by rule_id
)
{% endif %}
{% set novelty = "greatest(power(1 - coalesce(similarity, 0), 2), 1e-3)"
    if attribute_weights else "cast(1 as double)" %}
select candidates.*, {{ novelty }} as novelty, strength * {{ novelty }} as max_score
from {{ candidates }} as candidates
{% if attribute_weights %}
left join similarities on similarities.rule_id = candidates.rule_id
{% endif %}
{% endmacro %}

{# ---- Verification ---- #}

{# The candidates that need no pass over the baskets: those with an expected count, in a run without customers. #}
{% macro verified_candidates(candidates, has_customers) %}
select
    rule_id, expected, max_score as score,
    cast(null as bigint) as customers, cast(null as double) as top_customer_share
from {{ candidates }} as candidates
where {{ "false" if has_customers else "expected is not null" }}
{% endmacro %}

{# The rules of the `batch_size` best candidates of each incomplete list that are not in `checked`. A list is complete
   once no such candidate can outrank its finding at rank `limit`. #}
{% macro next_batch(rules, candidates, checked, ranked, limit, batch_size) %}
with pending as (
    select
        *,
        row_number() over (partition by list_id order by max_score desc, rule_id) as pending_rank,
        max(max_score) over (partition by list_id) as best_pending_score
    from {{ candidates }} as candidates
    where rule_id not in (select rule_id from {{ checked }} as checked)
),
batch as (
    select pending.*
    from pending
{% if limit %}
    left join {{ ranked }} as ranked on ranked.list_id = pending.list_id and ranked.rank = {{ limit }}
    where pending.pending_rank <= {{ batch_size }}
      and not coalesce(ranked.duplicate_rank = 0 and ranked.adjusted_score > pending.best_pending_score, false)
{% endif %}
)
select rules.*, batch.expected as candidate_expected, batch.baseline, batch.log_p_improvement, batch.novelty
from {{ rules }} as rules
join batch on batch.rule_id = rules.rule_id
{% endmacro %}

{# Each rule of `batch` that lacks an expected count, and for each of its `parents` a rotation: the rule from all of its
   other items to the item that the parent lacks. #}
{% macro rotations(batch, parents, is_segmented) %}
select
    rule_id as child_id, rule_id, {{ "segment, " if is_segmented }}support_count, baskets,
    antecedent_id, {{ d.text_list("antecedent") }} as antecedent, antecedent_count,
    consequent_id, {{ d.text_list("consequent") }} as consequent, consequent_count
from {{ batch }} as rules
where candidate_expected is null
{% if parents %}
union all
select
    rules.rule_id, {{ rule_id("rules.itemset_id", "parents.item_signature") }},
    {{ "rules.segment, " if is_segmented }}rules.support_count, rules.baskets,
    parents.itemset_id, {{ rule_items("parents") }}, parents.support_count,
    parents.item_id, {{ d.list(["parents.item"]) }}, parents.item_count
from {{ parents }} as parents
join {{ batch }} as rules on rules.rule_id = parents.child_id
{% endif %}
{% endmacro %}

{# The rules of `batch` that pass the tests with independent baskets. A long rule needs each of its rotations to beat
   the null model too: otherwise, that item is in the rule only because of a confounder. #}
{% macro screened_rules(batch, rotations, criteria, is_segmented) %}
{% if rotations %}
with rotation_tests as (
    select
        child_id,
        max(case when rule_id = child_id then expected end) as expected,
        max({{ log_p_at_least("support_count", "expected", "trial_count") }}) as log_p_value
    from {{ rotations }} as rotations
    group by child_id
)
{% endif %}
select rules.*
from (
    select
        rule_id, {{ "segment, " if is_segmented }}segment_id, size, antecedent, consequent, itemset_id, antecedent_id,
        consequent_id, support_count, antecedent_count, consequent_count, baskets, novelty,
        least(antecedent_count, consequent_count) as trial_count,
{% if rotations %}
        coalesce(candidate_expected, tests.expected) as expected,
        greatest(baseline, tests.expected) as baseline,
        greatest(log_p_improvement, tests.log_p_value) as log_p_improvement
    from {{ batch }} as rules
    left join rotation_tests as tests on tests.child_id = rules.rule_id
{% else %}
        candidate_expected as expected, baseline, log_p_improvement
    from {{ batch }} as rules
{% endif %}
) as rules
{{ join_thresholds(criteria) }}
where {{ beats_null_model(criteria) }} and coalesce(log_p_improvement <= {{ criteria.log_improvement_alpha }}, true)
{% endmacro %}

{# Dividing a log p-value by the design effect is a conservative form of dividing the counts by it. #}
{% macro passes_clustered_tests(criteria) -%}
{{ beats_null_model(criteria, "design_effect") }}
and coalesce(log_p_improvement / design_effect <= {{ criteria.log_improvement_alpha }}, true)
{%- endmacro %}

{# The screened `rules` that have enough customers, with their scores. Their design effects are upper limits, so a rule
   that is not `is_significant` may still pass with its exact one. #}
{% macro scored_rules(rules, criteria) %}
select
    rule_id, expected, {{ excess_score("support_count", "baseline", "design_effect") }} * novelty as score,
    customers, top_customer_share, {{ passes_clustered_tests(criteria) }} as is_significant
from {{ rules }} as rules
{{ join_thresholds(criteria) }}
where coalesce(cluster_count >= {{ criteria.min_clusters }} and customers >= {{ criteria.min_customers }}, true)
{% endmacro %}

{% macro undecided_rules(rules, scored_rules) %}
select * from {{ rules }} as rules
where rule_id in (select rule_id from {{ scored_rules }} as scored where not is_significant)
{% endmacro %}

{# The significant `scored_rules`. `undecided_rules` have their exact design effects, or are None. #}
{% macro verified_rules(scored_rules, undecided_rules, criteria) %}
select rule_id, expected, score, customers, top_customer_share
from {{ scored_rules }} as scored
where is_significant
{% if undecided_rules %}
   or rule_id in (
    select rule_id
    from {{ undecided_rules }} as rules
    {{ join_thresholds(criteria) }}
    where {{ passes_clustered_tests(criteria) }}
   )
{% endif %}
{% endmacro %}

{# ---- Ranking ---- #}

{# The first `limit` verified candidates of each list. A candidate's rank depends only on those with a higher score.

   A *leader* is the best finding of some item. Its *bundle* is its own items and each item that forms a candidate pair
   with all of them. A finding within a better leader's bundle is a near-duplicate, unless it is twice as strong as its
   links to the bundle; `duplicate_rank` counts these from 1. The k-th other finding of an item has its score divided by
   the root of k, so that no best seller fills the list. #}
{% macro ranked_findings(verified, candidates, overlapping_pairs, limit) %}
with findings as (
    select verified.*, candidates.list_id, candidates.items, candidates.strength
    from {{ verified }} as verified
    join {{ candidates }} as candidates on candidates.rule_id = verified.rule_id
),
members as (
    select rule_id, list_id, score, strength, {{ d.length("items") }} as size, {{ d.unnest("items") }} as item
    from findings
),
leaders as (
    select *
    from members
    where rule_id in (
        select rule_id
        from members
        qualify row_number() over (partition by list_id, item order by score desc, rule_id) = 1
    )
),
links as (
    select list_id, item, other, max(strength) as strength
    from (
{% for first, second in ((1, 2), (2, 1)) %}
        select list_id, {{ d.element("items", first) }} as item, {{ d.element("items", second) }} as other, strength
        from {{ candidates }} as candidates
        where {{ d.length("items") }} = 2
        {{ "union all" if loop.first }}
{% endfor %}
{% if overlapping_pairs %}
        union all
        select lists.list_id, overlapping.item, overlapping.other, 1e300
        from {{ overlapping_pairs }} as overlapping
        cross join (select distinct list_id from {{ candidates }} as candidates) as lists
{% endif %}
    ) as pairs
    group by list_id, item, other
),
bundles as (
    select leader_id, list_id, leader_score, item, max(strength) as strength
    from (
        select rule_id as leader_id, list_id, score as leader_score, item, 1e300 as strength from leaders
        union all
        select leaders.rule_id, leaders.list_id, leaders.score, links.other, min(links.strength)
        from links
        join leaders on leaders.list_id = links.list_id and leaders.item = links.item
        group by leaders.rule_id, leaders.list_id, leaders.score, leaders.size, links.other
        having count(*) = leaders.size
    ) as bundle_items
    group by leader_id, list_id, leader_score, item
),
containing_bundles as (
    select members.rule_id, members.score, bundles.leader_id, bundles.leader_score
    from members
    join bundles on bundles.list_id = members.list_id and bundles.item = members.item
    where bundles.strength * 2 >= members.strength
      and (bundles.leader_score > members.score
           or (bundles.leader_score = members.score and bundles.leader_id < members.rule_id))
    group by members.rule_id, members.score, members.size, bundles.leader_id, bundles.leader_score
    having count(*) = members.size
),
duplicates as (
    select rule_id, row_number() over (partition by leader_id order by score desc, rule_id) as duplicate_rank
    from (
        select *
        from containing_bundles
        qualify row_number() over (partition by rule_id order by leader_score desc, leader_id) = 1
    ) as best_bundles
),
item_ranks as (
    select rule_id, max(item_rank) as item_rank
    from (
        select rule_id, row_number() over (partition by list_id, item order by score desc, rule_id) as item_rank
        from members
        where rule_id not in (select rule_id from duplicates)
    ) as members
    group by rule_id
),
adjusted as (
    select findings.*, coalesce(duplicate_rank, 0) as duplicate_rank,
           score / sqrt(coalesce(item_rank, 1)) as adjusted_score
    from findings
    left join duplicates on duplicates.rule_id = findings.rule_id
    left join item_ranks on item_ranks.rule_id = findings.rule_id
)
select *, row_number() over (partition by list_id order by duplicate_rank, adjusted_score desc, rule_id) as rank
from adjusted
{% if limit %}
qualify rank <= {{ limit }}
{% endif %}
{% endmacro %}

{# ---- Output ---- #}

{% macro findings(rules, ranked) %}
select
    rules.*,
    ranked.expected,
    case when ranked.expected = cast(antecedent_count as double) * consequent_count / baskets then rules.lift
         else rules.support_count / ranked.expected end as adjusted_lift,
    true as beats_chance,
    ranked.customers,
    ranked.top_customer_share,
    ranked.rank
from {{ rules }} as rules
join {{ ranked }} as ranked on ranked.rule_id = rules.rule_id
{% endmacro %}

{# For each list without `findings`, its most frequent rules, one for each itemset. #}
{% macro most_frequent_rules(rules, findings, columns, limit) %}
with itemset_rules as (
    select {{ columns | join(", ") }}
    from {{ rules }} as rules
    where list_id not in (select list_id from {{ findings }} as findings)
    qualify row_number() over (partition by itemset_id order by {{ confidence_order() }}) = 1
)
select
    *,
    false as beats_chance,
    row_number() over (partition by list_id order by support_count desc, size, {{ confidence_order() }}) as rank
from itemset_rules
qualify rank <= {{ limit }}
{% endmacro %}

{% macro consequent_itemsets(rules) %}
select consequent_id as signature, any_value({{ d.text_list("consequent") }}) as items
from {{ rules }} as rules
group by consequent_id
{% endmacro %}

{# One more point of confidence adds the consequent, at its mean value, to 1% of the antecedent's baskets. #}
{% macro findings_with_opportunity(findings, itemset_values) %}
select
    findings.*,
{% if itemset_values %}
    itemset_values.value / consequent_count * antecedent_count / 100 as value_per_point,
{% endif %}
    antecedent_count - findings.support_count as missed_baskets
from {{ findings }} as findings
{% if itemset_values %}
left join {{ itemset_values }} as itemset_values on itemset_values.signature = findings.consequent_id
{% endif %}
{% endmacro %}
