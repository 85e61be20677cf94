select order_id, product
from read_csv('{{ var("orders", "../orders.csv") }}', all_varchar = true)
