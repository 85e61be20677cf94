{# Expected counts of unrelated items. docs/findings.md derives the formulas.

   A *factor* partitions each segment's baskets into *levels*: size bins, calendar weeks or the values of a stratum
   column. In each level an itemset has two *loadings*, `main` and `correction`. The sums over levels of the products
   of two itemsets' loadings give their expected count under that factor. #}
{% from "rules/macros.sql" import is_pair, segment_join_condition %}
{% from "rules/significance.sql" import calendar_week, nearest_expected, size_bin, stable_sum %}

{# ---- Factors ---- #}

{% macro basket_size_summary(baskets) %}
select coalesce(avg({{ d.length("codes") }}), 0) as mean_size, coalesce(max({{ d.length("codes") }}), 0) as max_size
from {{ baskets }} as baskets
{% endmacro %}

{# Each basket with its size bin as `level`. Categories do not count towards the size. #}
{% macro size_baskets(baskets, category_codes, has_sizes) %}
{% set item_codes = d.filter("codes", "code", "not (%s)" % d.is_in_code_set("code", category_codes))
    if category_codes else "codes" %}
select *, {{ size_bin("size") if has_sizes else 0 }} as level
from (
    select {{ d.row_id() }} as basket_id, segment_id, codes, {{ d.length(item_codes) }} as size
    from {{ baskets }} as baskets
) as sized
{% endmacro %}

{# One row for each size bin of each segment. `max_code_count` counts the categories in a basket too. #}
{% macro size_levels(baskets) %}
select
    segment_id,
    level,
    count(*) as basket_count,
    max(size) as max_size,
    max({{ d.length("codes") }}) as max_code_count,
    sum(size) as line_count,
    sum(cast(size as bigint) * (size - 1)) as ordered_pair_count
from {{ baskets }} as baskets
group by segment_id, level
{% endmacro %}

{% macro stratum_key(column) %}{{ calendar_week(column) if column == "time" else column }}{% endmacro %}

{# One row for each value of `column` in each segment, numbered from 0. NULL is a level of its own. #}
{% macro stratum_levels(baskets, column) %}
select *, cast(row_number() over (partition by segment_id order by stratum nulls last) - 1 as integer) as level
from (
    select segment_id, stratum, count(*) as basket_count
    from (select segment_id, {{ stratum_key(column) }} as stratum from {{ baskets }} as baskets) as keyed
    group by segment_id, stratum
) as strata
{% endmacro %}

{% macro stratum_baskets(baskets, column, levels) %}
select keyed.basket_id, keyed.segment_id, keyed.codes, levels.level
from (
    select {{ d.row_id() }} as basket_id, segment_id, codes, {{ stratum_key(column) }} as stratum
    from {{ baskets }} as baskets
) as keyed
left join {{ levels }} as levels
    on levels.segment_id = keyed.segment_id and levels.stratum is not distinct from keyed.stratum
{% endmacro %}

{% macro level_range(levels) %}
select coalesce(min(level), 0) as min_level, coalesce(max(level), 0) as max_level,
       coalesce(max(segment_id), 0) as max_segment_id
from {{ levels }} as levels
{% endmacro %}

{# ---- Loadings of single items ---- #}

{% macro max_code(rows, columns) %}
select coalesce(max(greatest(0, {{ columns | join(", ") }})), 0) as code from {{ rows }} as coded
{% endmacro %}

{# The count in each level of each item below `code_limit`. The keys are bounded, so they can index an array. #}
{% macro item_level_counts(baskets, level_count, slot_count, code_limit) %}
with lines as (
    select
        {{ d.array_key("cast(segment_id as bigint) * %d + level" % level_count, slot_count) }} as slot,
        {{ d.unnest("codes") }} as code
    from {{ baskets }} as baskets
),
counts as (
    select slot, {{ d.array_key("code", code_limit) }} as code, count(*) as support_count
    from lines
    where lines.code < {{ code_limit }}
    group by 1, 2
)
select
    cast({{ d.quotient("slot", level_count) }} as integer) as segment_id,
    cast(slot % {{ level_count }} as integer) as level,
    cast(code as integer) as code,
    support_count
from counts
{% endmacro %}

{# In baskets of one size, items compete for a fixed number of lines. So two unrelated items co-occur less often than
   the product of their shares, by the product of their `competition` terms: about 1 / size for rare items, and 0 for
   an item that is in every basket. This is Hajek's approximation, with a further term for small catalogues. #}
{% macro size_loadings(counts, levels, category_members, has_sizes, common_item_count) %}
with shares as (
    select counts.*, levels.basket_count, levels.max_size, levels.line_count,
           counts.support_count / cast(levels.basket_count as double) as share
    from {{ counts }} as counts
    join {{ levels }} as levels on levels.segment_id = counts.segment_id and levels.level = counts.level
),
{# A rare item's variance equals its share, so the rare items' total variance follows from the line count. #}
variances as (
    select
        segment_id,
        level,
        {{ stable_sum("case when is_common then share * (1 - share) else 0 end") }}
            + (max(line_count) - sum(case when is_common then support_count else 0 end))
            / cast(max(basket_count) as double) as variance,
        {{ stable_sum("case when is_common then power(share * (1 - share), 2) else 0 end") }} as squared_variance
    from (select *, code < {{ common_item_count }} as is_common from shares) as shares
{% if category_members %}
    where code not in (select category from {{ category_members }} as members)
{% endif %}
    group by segment_id, level
),
dispersions as (
    select segment_id, level, variance + squared_variance / nullif(variance, 0) as dispersion from variances
),
moments as (
{% if category_members %}
    -- A category occupies the lines of all its items.
    select shares.*, coalesce(categories.mean_lines, shares.share) as mean_lines,
           coalesce(categories.variance, shares.share * (1 - shares.share)) as variance
    from shares
    left join (
        select shares.segment_id, shares.level, members.category,
               {{ stable_sum("shares.share") }} as mean_lines,
               {{ stable_sum("shares.share * (1 - shares.share)") }} as variance
        from shares
        join {{ category_members }} as members on members.code = shares.code
        group by shares.segment_id, shares.level, members.category
    ) as categories
        on categories.segment_id = shares.segment_id and categories.level = shares.level
        and categories.category = shares.code
{% else %}
    select *, share as mean_lines, share * (1 - share) as variance from shares
{% endif %}
),
terms as (
    select
        moments.*,
{% if has_sizes %}
        case when max_size >= 2 then support_count / sqrt(basket_count) else 0 end as main,
        coalesce((1 - share) * mean_lines / share * sqrt(dispersion) / nullif(dispersion - variance, 0), 0)
            as competition
{% else %}
        support_count / sqrt(basket_count) as main,
        cast(0 as double) as competition
{% endif %}
    from moments
    left join dispersions on dispersions.segment_id = moments.segment_id and dispersions.level = moments.level
)
select segment_id, level, code, support_count, basket_count, max_size, competition, main,
       main * competition as correction
from terms
{% endmacro %}

{# For two itemsets, the `main` products sum n(X) n(Y) / N, and the `correction` products n(X) n(Y) / (N (N - 1)). #}
{% macro stratum_loadings(counts, levels) %}
select
    counts.*,
    counts.support_count / sqrt(basket_count) as main,
    coalesce(counts.support_count / sqrt(nullif(basket_count * (basket_count - 1), 0)), 0) as correction
from {{ counts }} as counts
join {{ levels }} as levels on levels.segment_id = counts.segment_id and levels.level = counts.level
{% endmacro %}

{# One row for each item of each segment. `loadings` maps a factor's index to its item loadings, which become the
   lists `main_<index>` and `correction_<index>` with one element for each level. Factor 0 is the basket size. #}
{% macro item_profiles(loadings, level_counts, size_levels) %}
with
{% for index, factor_loadings in loadings.items() %}
factor_{{ index }} as (
    select
        segment_id,
        code,
        item_count,
{% for name in ("main", "correction") %}
        {{ d.map("offsets", "i", "coalesce(%s, 0)" % d.element(name, "i")) }} as {{ name }}{{ "," if loop.first }}
{% endfor %}
    from (
        select *, {{ d.map(
            d.series(0, level_counts[index] - 1), "i", "nullif(%s, 0)" % d.position("levels", "cast(i as integer)")
        ) }} as offsets
        from (
            select segment_id, code, cast(sum(support_count) as bigint) as item_count,
                   {{ d.collect("level") }} as levels, {{ d.collect("main") }} as main,
                   {{ d.collect("correction") }} as correction
            from {{ factor_loadings }} as loadings
            group by segment_id, code
        ) as sparse
    ) as indexed
){{ "," if not loop.last }}
{% endfor %}
select
{% for index in loadings %}
    factor_{{ index }}.main as main_{{ index }}, factor_{{ index }}.correction as correction_{{ index }},
{% endfor %}
    factor_0.segment_id, factor_0.code, factor_0.item_count, segments.basket_count
from factor_0
join (
    select segment_id, cast(sum(basket_count) as bigint) as basket_count
    from {{ size_levels }} as levels
    group by segment_id
) as segments on segments.segment_id = factor_0.segment_id
{% for index in loadings if index %}
join factor_{{ index }} on factor_{{ index }}.segment_id = factor_0.segment_id
    and factor_{{ index }}.code = factor_0.code
{% endfor %}
{% endmacro %}

{# ---- Expected counts ---- #}

{# The sum over strata of (n(X) n(Y) - n(XY)) / (N - 1), which leaves out each basket's pairing with itself. The
   `support_count` is apportioned to the strata in proportion to n(X) n(Y) / N, so that it needs no recount. #}
{% macro stratified_expected(main, correction, support_count) -%}
coalesce(greatest({{ main }} + {{ correction }} * (1 - {{ support_count }} / nullif({{ main }}, 0)), 0), 0)
{%- endmacro %}

{# The size model's count times each stratum factor's ratio to plain independence. #}
{% macro model_expected(size_expected, stratum_expected, independent_expected) -%}
greatest(coalesce({{ size_expected }}
{%- for expected in stratum_expected %}
    * ({{ expected }} / nullif({{ independent_expected }}, 0)){% endfor %}, 0), 1e-9)
{%- endmacro %}

{# `rows` has `support_count`, `independent_expected` and `model_expected`. #}
{% macro with_adjusted_lift(rows, lift="support_count / nullif(independent_expected, 0)") %}
select *, case when expected = independent_expected then {{ lift }} else support_count / expected end as adjusted_lift
from (
    select *, {{ nearest_expected("support_count", "model_expected", "independent_expected") }} as expected
    from {{ rows }} as estimated
) as estimated
{% endmacro %}

{# The sums of loading products for each distinct row of `pairs`, whose `first` and `second` columns hold values of
   the `key` column of `loadings`. The join visits each level of `first`, so that should be the rarer one. #}
{% macro loading_products(pairs, loadings, key) %}
select
    pairs.segment_id, pairs.first, pairs.second,
{% for name in ("main", "correction") %}
    {{ stable_sum("x.%s * y.%s" % (name, name)) }} as {{ name }}{{ "," if loop.first }}
{% endfor %}
from (select distinct segment_id, first, second from {{ pairs }} as pairs) as pairs
join {{ loadings }} as x on x.segment_id = pairs.segment_id and x.{{ key }} = pairs.first
left join {{ loadings }} as y on y.segment_id = pairs.segment_id and y.{{ key }} = pairs.second and y.level = x.level
group by pairs.segment_id, pairs.first, pairs.second
{% endmacro %}

{# `pairs` with their estimates. `sparse_loadings` maps the index of each factor that `profiles` lacks to its item
   loadings. #}
{% macro pair_estimates(pairs, profiles, factor_count, sparse_loadings, has_sizes, has_counts) %}
{% set independent = "cast(x.item_count as double) * y.item_count / x.basket_count" %}
{% set first, second = "greatest(pairs.code, pairs.other)", "least(pairs.code, pairs.other)" %}
{% set stratum_expected = [] %}
{% for index in range(1, factor_count) %}
{% set main, correction = ("sparse_%d.main" % index, "sparse_%d.correction" % index) if index in sparse_loadings
    else (profile_product("main", index), profile_product("correction", index)) %}
{% set _ = stratum_expected.append(
    stratified_expected(main, correction, "pairs.support_count") if has_counts else main
) %}
{% endfor %}
{% set size_expected = "(%s - %s)" % (profile_product("main", 0), profile_product("correction", 0))
    if has_sizes else independent %}
select
    pairs.*,
    coalesce({{ independent }}, 0) as independent_expected,
    greatest(coalesce({{ size_expected }}, 0), 0) as size_expected,
    {{ model_expected(size_expected, stratum_expected, independent) }} as model_expected,
    least(coalesce(x.item_count, 0), coalesce(y.item_count, 0)) as trial_count
from {{ pairs }} as pairs
left join {{ profiles }} as x on x.segment_id = pairs.segment_id and x.code = pairs.code
left join {{ profiles }} as y on y.segment_id = pairs.segment_id and y.code = pairs.other
{% for index, loadings in sparse_loadings.items() %}
{% set ordered_pairs = "(select segment_id, %s as first, %s as second from %s as pairs)" % (first, second, pairs) %}
left join ({{ loading_products(ordered_pairs, loadings, "code") }}) as sparse_{{ index }}
    on sparse_{{ index }}.segment_id = pairs.segment_id
    and sparse_{{ index }}.first = {{ first }} and sparse_{{ index }}.second = {{ second }}
{% endfor %}
{% endmacro %}

{% macro profile_product(name, index) -%}
{{ d.dot_product("x.%s_%d" % (name, index), "y.%s_%d" % (name, index)) }}
{%- endmacro %}

{# The rules with one item on each side, as pairs of item codes. #}
{% macro rules_as_pairs(rules, transactions) %}
select rules.rule_id, segments.segment_id, x.code, y.code as other, rules.support_count
from {{ rules }} as rules
join {{ transactions.segments }} as segments on {{ segment_join_condition("rules", transactions.is_segmented) }}
join {{ transactions.items }} as x on x.item = {{ d.element(d.text_list("rules.antecedent"), 1) }}
join {{ transactions.items }} as y on y.item = {{ d.element(d.text_list("rules.consequent"), 1) }}
where {{ is_pair("rules") }}
{% endmacro %}

{# The rules of three or more items, with the `segment_id` and text items. #}
{% macro long_rules(rules, transactions) %}
select
    rules.rule_id, segments.segment_id, rules.antecedent_id, rules.consequent_id,
    {{ d.text_list("rules.antecedent") }} as antecedent, {{ d.text_list("rules.consequent") }} as consequent,
    rules.support_count, rules.antecedent_count, rules.consequent_count, rules.baskets
from {{ rules }} as rules
join {{ transactions.segments }} as segments on {{ segment_join_condition("rules", transactions.is_segmented) }}
where not {{ is_pair("rules") }}
{% endmacro %}

{# Each distinct antecedent and consequent of `rules`, as an itemset. #}
{% macro rule_sides(rules) %}
select signature, segment_id, any_value(items) as items, max(support_count) as support_count
from (
{% for side in ("antecedent", "consequent") %}
    select {{ side }}_id as signature, segment_id, {{ side }} as items, {{ side }}_count as support_count
    from {{ rules }} as rules
    {{ "union all" if loop.first }}
{% endfor %}
) as sides
group by signature, segment_id
{% endmacro %}

{% macro multi_item_sides(sides) %}
select signature, items from {{ sides }} as sides where {{ d.length("items") }} > 1 and support_count > 0
{% endmacro %}

{% macro side_members(sides, items) %}
select members.signature, members.segment_id, members.size, items.code
from (
    select signature, segment_id, {{ d.length("items") }} as size, {{ d.unnest("items") }} as item
    from {{ sides }} as sides
) as members
join {{ items }} as items on items.item = members.item
{% endmacro %}

{# The count of each side in each level of `factor`. `covering_baskets` is needed only if it has several levels. #}
{% macro side_level_counts(sides, members, factor, item_loadings, covering_baskets) %}
{% if factor.is_constant %}
select sides.signature, sides.segment_id, levels.level, sides.support_count
from {{ sides }} as sides
join {{ factor.levels }} as levels on levels.segment_id = sides.segment_id
{% else %}
select members.signature, members.segment_id, loadings.level, loadings.support_count
from {{ members }} as members
join {{ item_loadings }} as loadings on loadings.segment_id = members.segment_id and loadings.code = members.code
where members.size = 1
union all
select covering.signature, baskets.segment_id, baskets.level, count(*) as support_count
from {{ covering_baskets }} as covering
join {{ factor.baskets }} as baskets on baskets.basket_id = covering.basket_id
group by covering.signature, baskets.segment_id, baskets.level
{% endif %}
{% endmacro %}

{# The size model's expected count of each long rule. A side's `competition` is the sum of its items', and each further
   item of the consequent has one line fewer available. #}
{% macro long_rule_size_expected(rules, members, side_counts, item_loadings, has_categories) %}
with side_terms as (
    select counts.signature, counts.level, counts.support_count, size, basket_count, max_size, competition
    from {{ side_counts }} as counts
    join (
        select members.signature, members.size, level, basket_count, max_size,
               {{ stable_sum("competition") }} as competition
        from {{ members }} as members
        join {{ item_loadings }} as loadings
            on loadings.segment_id = members.segment_id and loadings.code = members.code
        group by members.signature, members.size, level, basket_count, max_size
    ) as sums on sums.signature = counts.signature and sums.level = counts.level
),
terms as (
    select
        rules.rule_id,
        x.support_count * cast(y.support_count as double) / x.basket_count as independent_count,
        y.size as consequent_size,
        x.competition as x_competition,
        y.competition / y.size as y_competition
    from {{ rules }} as rules
    join side_terms as x on x.signature = rules.antecedent_id
    join side_terms as y on y.signature = rules.consequent_id and y.level = x.level
    where x.max_size >= {{ 2 if has_categories else "x.size + y.size" }}
)
{% set availability =
    "greatest(1 - x_competition * y_competition / greatest(1 - j * power(y_competition, 2), 1e-9), 0)" %}
{% set expected %}
independent_count * case
        when consequent_size = 1 then greatest(1 - x_competition * y_competition, 0)
        else {{ d.fold(d.map(d.series("0", "consequent_size - 1"), "j", availability),
                       1, "total", "term", "total * term") }}
        end
{%- endset %}
select rule_id, {{ stable_sum(expected) }} as expected from terms group by rule_id
{% endmacro %}

{# `size_expected` is None if sizes are ignored. `stratum_loadings` has the sides' loadings for each stratum factor. #}
{% macro long_rule_estimates(rules, size_expected, stratum_loadings) %}
{% set independent = "cast(rules.antecedent_count as double) * rules.consequent_count / rules.baskets" %}
{% set side_pairs = "(select segment_id, antecedent_id as first, consequent_id as second from %s as rules)" % rules %}
{% set stratum_expected = [] %}
{% for index in range(stratum_loadings | length) %}
{% set _ = stratum_expected.append(
    stratified_expected("sparse_%d.main" % index, "sparse_%d.correction" % index, "rules.support_count")
) %}
{% endfor %}
select
    rules.rule_id,
    {{ model_expected("sizes.expected" if size_expected else independent, stratum_expected, independent) }}
        as model_expected
from {{ rules }} as rules
{% if size_expected %}
left join {{ size_expected }} as sizes on sizes.rule_id = rules.rule_id
{% endif %}
{% for loadings in stratum_loadings %}
left join ({{ loading_products(side_pairs, loadings, "signature") }}) as sparse_{{ loop.index0 }}
    on sparse_{{ loop.index0 }}.first = rules.antecedent_id and sparse_{{ loop.index0 }}.second = rules.consequent_id
{% endfor %}
{% endmacro %}

{# `rules` with their estimates. Without `estimates`, the model is plain independence. #}
{% macro rule_estimates(rules, estimates) %}
{% set independent =
    "coalesce(cast(rules.antecedent_count as double) * rules.consequent_count / nullif(rules.baskets, 0), 0)" %}
{% set estimated %}
(
    select
        rules.*,
        {{ independent }} as independent_expected,
        {{ "coalesce(estimates.model_expected, 1e-9)" if estimates else "greatest(%s, 1e-9)" % independent }}
            as model_expected,
        least(rules.antecedent_count, rules.consequent_count) as trial_count
    from {{ rules }} as rules
{% if estimates %}
    left join {{ estimates }} as estimates on estimates.rule_id = rules.rule_id
{% endif %}
)
{%- endset %}
{{ with_adjusted_lift(
    estimated, "cast(support_count * baskets as double) / nullif(antecedent_count * consequent_count, 0)"
) }}
{% endmacro %}

{# ---- Categories ---- #}

{# The `code` of each item with the code of each `category` that contains it, where both are mined. #}
{% macro category_members(hierarchy, items, ignores_case) %}
{% from "transactions/text.sql" import identity %}
select distinct items.code, categories.code as category
from {{ hierarchy }} as hierarchy
join {{ items }} as items on {{ identity("items.item", ignores_case) }} = {{ identity("hierarchy.item", ignores_case) }}
join {{ items }} as categories
    on {{ identity("categories.item", ignores_case) }} = {{ identity("hierarchy.ancestor", ignores_case) }}
{% endmacro %}

{# `item` and `other`, in both orders, for each two items or categories that have a product in common. #}
{% macro overlapping_category_pairs(members, items) %}
with names as (
    select code, category as name from {{ members }} as members
    union
    select code, code as name from {{ members }} as members
),
pairs as (
    select distinct x.name as item, y.name as other
    from names as x
    join names as y on y.code = x.code and y.name <> x.name
)
select x.item, y.item as other
from pairs
join {{ items }} as x on x.code = pairs.item
join {{ items }} as y on y.code = pairs.other
{% endmacro %}
