-- The join step. In: L_(k-1), twice. Out: a row for each candidate of size k.
-- Of two itemsets with the same prefix, the one with the rarer last item is extended by the last item of the other.
-- If the rows are blocks of bitmaps, each candidate gets the intersection of their words.
select
    x.signature as parent,
    y.code,
{% for index in range(word_count) %}
    x.word_{{ index }} & y.word_{{ index }} as word_{{ index }},
{% endfor %}
    y.signature as sibling,
    x.sibling as parent_sibling,
    {{ d.xor("y.signature", "y.parent") }} as item_signature
from {{ prefixes }} as x
join {{ siblings }} as y on y.parent = x.parent and y.code < x.code{{ " and y.block = x.block" if word_count }}
