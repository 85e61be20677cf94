"""Write the tutorial's synthetic data into this directory: order_lines.csv, orders.csv and products.csv.

The data is half a year of a grocer with two stores. Each `draw_` function injects the effects that its
docstring names, so that every question has something to find.
"""

import csv
import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

OUTPUT_DIRECTORY = Path(__file__).parent
ORDER_COUNT, CUSTOMER_COUNT, DAY_COUNT = 3600, 450, 181
FIRST_DAY, DISPLAY_CHANGE = datetime(2026, 1, 1), datetime(2026, 4, 1)

# (department, category): {product: unit price}
CATALOG = {
    ("dairy", "yogurt"): {
        "Natural yogurt": 1.9, "Value natural yogurt": 1.1, "Greek yogurt": 2.4, "Skyr": 2.2,
        "Strawberry yogurt": 1.4, "Cherry yogurt": 1.4, "Vanilla yogurt": 1.4, "Apricot yogurt": 1.4,
        "Peach yogurt": 1.4, "Lactose-free yogurt": 1.6,
    },
    ("dairy", "milk"): {"Whole milk": 1.2, "Skimmed milk": 1.1},
    ("dairy", "cheese"): {"Parmesan": 3.9, "Cheddar": 3.1},
    ("produce", "fruit"): {"Bananas": 1.1, "Apples": 2.2, "Blueberries": 3.4, "Oranges": 2.0},
    ("produce", "vegetables"): {"Tomatoes": 1.9, "Onions": 1.0, "Carrots": 0.8, "Potatoes": 1.7},
    ("bakery", "bread"): {"White bread": 1.4, "Rye bread": 2.1, "Bagels": 1.8},
    ("pantry", "cereal"): {"Granola": 3.3, "Oats": 1.3, "Corn flakes": 2.1},
    ("pantry", "pasta"): {"Spaghetti": 1.2, "Penne": 1.2},
    ("pantry", "sauces"): {"Tomato sauce": 1.7, "Pesto": 2.6},
    ("pantry", "snacks"): {"Crisps": 1.8, "Chocolate": 2.0, "Peanuts": 1.6},
    ("drinks", "hot drinks"): {"Ground coffee": 4.9, "Tea": 2.7},
    ("drinks", "beer"): {"Lager": 6.0, "Pale ale": 7.5},
    ("home", "cat food"): {"Cat food": 4.2},
    ("home", "cat litter"): {"Cat litter": 5.5},
    ("home", "kitchen"): {"Water jug": 14.0, "Water filters": 9.5, "Foil": 2.3, "Sponges": 1.5},
}  # fmt: skip
PRICES = {name: price for products in CATALOG.values() for name, price in products.items()}
SKUS = {name: 1001 + index for index, name in enumerate(PRICES)}
# The weight of each product that is bought independently of the others.
STAPLE_WEIGHTS = {
    "Whole milk": 9, "Skimmed milk": 4, "Bananas": 8, "Apples": 5, "Oranges": 3, "Blueberries": 2,
    "Tomatoes": 4, "Onions": 3, "Carrots": 3, "Potatoes": 3, "White bread": 7, "Rye bread": 3, "Bagels": 2,
    "Cheddar": 3, "Parmesan": 1, "Granola": 2, "Oats": 2, "Corn flakes": 2, "Spaghetti": 1, "Penne": 1,
    "Tomato sauce": 1, "Pesto": 1, "Crisps": 2, "Chocolate": 4, "Peanuts": 1, "Ground coffee": 3, "Tea": 2,
    "Lager": 1, "Pale ale": 1, "Foil": 1, "Sponges": 1, "Water jug": 1, "Water filters": 0.3,
}  # fmt: skip
# Products that are bought together: for each, its probability, and the alternatives for each part.
MISSIONS = [
    (0.16, [["Spaghetti", "Penne"], ["Tomato sauce", "Pesto"], ["Parmesan"]]),
    (0.09, [["Lager", "Pale ale"], ["Crisps", "Peanuts"]]),
]


@dataclass
class Customer:
    name: str
    store: str
    diet: str
    has_cat: bool
    previous_basket: frozenset[str] = frozenset()


def draw_customer(rng: random.Random, number: int) -> Customer:
    [diet] = rng.choices(["any", "stone fruit", "lactose-free"], [82, 11, 7])
    return Customer(f"C{number:03}", rng.choice(["city", "city", "suburb"]), diet, rng.random() < 0.15)


def draw_yogurts(rng: random.Random, customer: Customer, time: datetime) -> set[str]:
    """The two natural yogurts are substitutes, and Skyr's share grows. Buyers of peach switch to apricot,
    while buyers of lactose-free yogurt buy no other."""
    if customer.diet == "lactose-free":
        return {"Lactose-free yogurt"} if rng.random() < 0.4 else set()
    likes_stone_fruit = customer.diet == "stone fruit"
    probabilities = {
        rng.choice(["Natural yogurt", "Value natural yogurt"]): 0.24,
        "Greek yogurt": 0.15,
        "Skyr": 0.01 + 0.11 * (time - FIRST_DAY).days / DAY_COUNT,
        "Strawberry yogurt": 0.09,
        "Cherry yogurt": 0.06,
        "Vanilla yogurt": 0.06,
        rng.choice(["Apricot yogurt"] * 3 + ["Peach yogurt"] * 2): 0.55 if likes_stone_fruit else 0.01,
    }
    return {name for name, probability in probabilities.items() if rng.random() < probability}


def draw_basket(rng: random.Random, customer: Customer, time: datetime) -> set[str]:
    """Granola is bought with Greek yogurt more often from `DISPLAY_CHANGE` on. A water jug is followed by
    filters. Customers on a lactose-free diet have large baskets."""
    staple_count = rng.randint(1, 4) + (5 if customer.diet == "lactose-free" else 0)
    basket = set(rng.choices(list(STAPLE_WEIGHTS), list(STAPLE_WEIGHTS.values()), k=staple_count))
    basket |= draw_yogurts(rng, customer, time)
    for probability, parts in MISSIONS:
        if rng.random() < probability:
            basket |= {rng.choice(alternatives) for alternatives in parts if rng.random() < 0.85}
    is_greek = "Greek yogurt" in basket
    probabilities = {
        "Granola": is_greek * (0.5 if time >= DISPLAY_CHANGE else 0.1),
        "Blueberries": is_greek * 0.35,
        "Cat food": customer.has_cat * 0.5,
        "Water filters": ("Water jug" in customer.previous_basket) * 0.65,
    }
    basket |= {name for name, probability in probabilities.items() if rng.random() < probability}
    if "Cat food" in basket and rng.random() < 0.6:
        basket.add("Cat litter")
    return basket


def write_csv(file_name: str, header: list[str], rows: list[tuple[object, ...]]) -> None:
    with (OUTPUT_DIRECTORY / file_name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def main() -> None:
    rng = random.Random(1)
    customers = [draw_customer(rng, number) for number in range(1, CUSTOMER_COUNT + 1)]
    times = sorted(
        FIRST_DAY + timedelta(days=rng.randrange(DAY_COUNT), minutes=rng.randrange(8 * 60, 20 * 60))
        for _ in range(ORDER_COUNT)
    )
    orders, order_lines = [], []
    for order_id, time in enumerate(times, 1):
        has_loyalty_card = rng.random() < 0.93
        customer = rng.choice(customers) if has_loyalty_card else draw_customer(rng, 0)
        customer.previous_basket = frozenset(draw_basket(rng, customer, time))
        orders.append((order_id, time, customer.store, customer.name if has_loyalty_card else ""))
        for name in sorted(customer.previous_basket):
            quantity = rng.choice([1, 1, 1, 2])
            order_lines.append((order_id, SKUS[name], quantity, f"{quantity * PRICES[name]:.2f}"))
    products = [
        (SKUS[name], name, category, department)
        for (department, category), names in CATALOG.items()
        for name in names
    ]
    write_csv("order_lines.csv", ["order_id", "sku", "quantity", "amount"], order_lines)
    write_csv("orders.csv", ["order_id", "ordered_at", "store", "customer"], orders)
    write_csv("products.csv", ["sku", "name", "category", "department"], products)


if __name__ == "__main__":
    main()
