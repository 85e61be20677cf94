"""Write a synthetic grocer's orders.csv, next_month.csv, products.csv and categories.csv into this directory.

Besides the bundles of `MISSIONS`, it injects an effect for each question: see `inject_effects`.
"""

import csv
import random
from itertools import groupby
from pathlib import Path

OUTPUT_DIRECTORY = Path(__file__).parent

# category: (department, {product: unit price})
CATALOG = {
    "dairy": (
        "fresh",
        {"milk": 1.15, "butter": 2.4, "eggs": 2.8, "yogurt": 1.3, "parmesan": 3.9, "cheddar": 3.1},
    ),
    "fruit": ("fresh", {"bananas": 1.1, "apples": 2.2, "limes": 0.9, "strawberries": 3.4, "avocados": 2.5}),
    "vegetables": ("fresh", {"tomatoes": 1.9, "onions": 1.0, "garlic": 0.6, "basil": 1.4, "potatoes": 1.7}),
    "meat": ("fresh", {"minced beef": 4.8, "chicken": 5.6, "bacon": 3.2, "sausages": 3.7}),
    "bakery": ("fresh", {"bread": 1.6, "tortillas": 1.8, "burger buns": 1.5, "croissants": 2.3}),
    "dry goods": ("pantry", {"spaghetti": 1.2, "rice": 1.9, "flour": 1.1, "sugar": 1.2, "granola": 3.3}),
    "jars": ("pantry", {"tomato sauce": 1.7, "salsa": 2.1, "jam": 2.4, "ketchup": 2.0, "olive oil": 6.5}),
    "snacks": ("pantry", {"crisps": 1.8, "chocolate": 2.0, "peanuts": 1.6}),
    "drinks": ("drinks", {"coffee": 4.9, "tea": 2.7, "orange juice": 2.3, "beer": 6.0, "red wine": 8.5}),
}
PRICES = {product: price for _, products in CATALOG.values() for product, price in products.items()}
STAPLE_WEIGHTS = {"milk": 12, "bread": 9, "bananas": 8, "eggs": 5, "apples": 4, "coffee": 3, "chicken": 3}

# What a shopper came for: (how often in the city store, how often at the seaside), and the products.
MISSIONS = [
    ((6, 3), ["spaghetti", "tomato sauce", "minced beef", "parmesan", "basil"]),
    ((4, 2), ["tortillas", "salsa", "avocados", "limes", "chicken"]),
    ((1, 7), ["burger buns", "sausages", "ketchup", "beer"]),
    ((5, 4), ["bread", "butter", "jam", "coffee"]),
    ((3, 2), ["flour", "sugar", "butter", "eggs"]),
    ((4, 3), ["granola", "yogurt", "strawberries"]),
    ((2, 5), ["crisps", "beer", "peanuts"]),
    ((14, 14), []),
]

# The products that only `inject_effects` adds: (category, department, unit price).
INJECTED_PRODUCTS = {
    "cola": ("drinks", "drinks", 1.8),
    "diet cola": ("drinks", "drinks", 1.8),
    "cream": ("dairy", "fresh", 1.5),
    "sardines": ("jars", "pantry", 1.4),
    "cat litter": ("household", "home", 5.5),
    "razor": ("household", "home", 7.9),
    "razor blades": ("household", "home", 9.5),
}
PACK_SIZES = {
    "milk": "1 l", "cream": "200 ml", "butter": "250 g", "eggs": "x12", "yogurt": "500 g",
    "spaghetti": "500 g", "rice": "1 kg", "flour": "1 kg", "sugar": "1 kg", "coffee": "250 g", "tea": "x40",
    "beer": "6 x 330 ml", "red wine": "750 ml", "olive oil": "500 ml", "razor blades": "x4",
    "cola": "2 l", "diet cola": "2 l",
}  # fmt: skip
CUSTOMERS = {"city": range(1, 101), "seaside": range(101, 151)}
CAT_OWNER, PROMOTION_DATE = "C007", "2026-03-15"


def generate_order_lines(rng, month, first_id, orders):
    for number in range(orders):
        store = rng.choice(["city", "city", "seaside"])
        [(_, mission_items)] = rng.choices(MISSIONS, [weights[store == "seaside"] for weights, _ in MISSIONS])
        extras = rng.choices(
            list(PRICES), [STAPLE_WEIGHTS.get(product, 1) for product in PRICES], k=rng.randint(1, 4)
        )
        for product in dict.fromkeys([product for product in mission_items if rng.random() < 0.7] + extras):
            date = f"{month}-{1 + 28 * number // orders:02}"
            yield (
                first_id + number,
                date,
                store,
                product,
                rng.choice([1, 1, 1, 2, 3]),
                f"{PRICES[product]:.2f}",
            )


def inject_effects(rng, lines, previous_baskets):
    """The lines with a customer and a time, and with the injected effects."""
    day, minute = None, 0
    for (order, date, store), group in groupby(lines, lambda line: line[:3]):
        basket = {line[3]: line[4:] for line in group}
        number = rng.choice(CUSTOMERS[store])
        customer = CAT_OWNER if store == "city" and rng.random() < 0.04 else f"C{number:03}"
        customer = "" if rng.random() < 0.05 else customer  # No loyalty card.
        probabilities = {
            # A change: from the promotion on, cream goes with strawberries.
            "cream": 0.75 if date >= PROMOTION_DATE and "strawberries" in basket else 0.06,
            # A next visit: who bought a razor comes back for blades.
            "razor": 0.07,
            "razor blades": 0.7 if customer and "razor" in previous_baskets.get(customer, ()) else 0.01,
            # Substitutes: a customer drinks one cola or the other.
            "cola" if number % 2 else "diet cola": 0.36,
            # One household's habit, which looks like a rule until customers are counted.
            "sardines": 0.9 if customer == CAT_OWNER else 0.01,
            "cat litter": 0.9 if customer == CAT_OWNER else 0.01,
        }
        added = [product for product, probability in probabilities.items() if rng.random() < probability]
        basket |= {product: (1, f"{INJECTED_PRODUCTS[product][2]:.2f}") for product in added}
        previous_baskets[customer] = basket
        minute = minute + rng.randint(5, 35) if date == day else 8 * 60
        day, time = date, f"{date} {minute // 60:02}:{minute % 60:02}:00"
        for product, (quantity, price) in basket.items():
            yield order, date, store, product, quantity, price, customer, time


def write_csv(name, header, rows):
    with (OUTPUT_DIRECTORY / name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


if __name__ == "__main__":
    rng, effect_rng, previous_baskets = random.Random(1), random.Random(2), {}
    columns = ["order_id", "date", "store", "product", "quantity", "unit_price", "customer", "ordered_at"]
    for name, *month in (("orders.csv", "2026-03", 10001, 1000), ("next_month.csv", "2026-04", 11001, 300)):
        write_csv(
            name, columns, inject_effects(effect_rng, generate_order_lines(rng, *month), previous_baskets)
        )
    hierarchy = [
        *(
            (product, category, department)
            for category, (department, products) in CATALOG.items()
            for product in products
        ),
        *(
            (product, category, department)
            for product, (category, department, _) in INJECTED_PRODUCTS.items()
        ),
    ]
    write_csv("categories.csv", ["product", "category", "department"], hierarchy)
    products = (
        (product, f"{product.capitalize()} {PACK_SIZES.get(product, '')}".strip(), *ancestors)
        for product, *ancestors in hierarchy
    )
    write_csv("products.csv", ["product", "name", "category", "department"], products)
