"""The everyday questions' tables. They are made up, from a fixed seed."""

from datetime import datetime, timedelta
from functools import cache
from math import cos, pi
from random import Random

import pandas as pd

#: The tables that an analyst would have loaded together.
WORKSPACES = (
    ("orders", "customers", "products"),
    ("employees", "departments"),
    ("trips", "stations"),
    ("tickets",),
    ("weather",),
)
#: The columns that she parsed as dates. Those of `weather` she left as text.
DATES = {
    "orders": ["order_date"],
    "customers": ["signup_date"],
    "employees": ["hire_date"],
    "trips": ["started_at"],
    "tickets": ["opened", "closed"],
}

_YEAR = datetime(2024, 1, 1)
_PRODUCTS = {
    "Furniture": {"Standing desk": 420, "Office chair": 235, "Bookcase": 140},
    "Electronics": {"Monitor": 265, "Headset": 79, "Webcam": 58, "Keyboard": 46},
    "Stationery": {"Notebook": 6.5, "Gel pens": 9.9, "Stapler": 12.5},
    "Kitchen": {"Coffee maker": 118, "Kettle": 39, "Mug set": 22},
}
_DEPARTMENTS = (
    ("Sales", "Leeds", 47_000, 5),
    ("Engineering", "Bristol", 66_000, 6),
    ("Support", "Leeds", 33_000, 4),
    ("Marketing", "London", 49_000, 2),
    ("Legal", "London", 78_000, 1),
    ("Finance", "Bristol", 57_000, 2),
)
_STATIONS = (
    ("Market Square", "Centre", 4),
    ("Town Hall", "Centre", 3),
    ("Rail Terminal", "Northside", 7),
    ("University", "Northside", 5),
    ("Ferry Pier", "Harbour", 2),
    ("Fish Market", "Harbour", 1),
    ("Botanic Garden", "Westfield", 2),
    ("Stadium", "Westfield", 1),
)


def _pick(chance: Random, **weights: float) -> str:
    return chance.choices(list(weights), list(weights.values()))[0]


def _products(chance: Random) -> list[dict]:
    items = [(kind, *item) for kind, prices in _PRODUCTS.items() for item in prices.items()]
    return [
        {
            "product_id": 101 + number,
            "product": name,
            "category": kind,
            "list_price": float(price),
            "unit_cost": round(price * chance.uniform(0.45, 0.75), 2),
        }
        for number, (kind, name, price) in enumerate(items)
    ]


def _customers(chance: Random) -> list[dict]:
    return [
        {
            "customer_id": 5001 + number,
            "country": _pick(chance, France=3, Germany=5, Italy=2, Poland=2, Spain=3),
            "segment": _pick(chance, Consumer=5, Corporate=3, Education=1.5),
            "signup_date": _YEAR - timedelta(chance.randrange(1, 1400)),
        }
        for number in range(320)
    ]


def _orders(chance: Random) -> list[dict]:
    products, rows = table("products").to_dict("records"), []
    days = sorted(int(chance.triangular(0, 366, 330)) for _ in range(1800))
    for number, day in enumerate(days):
        product, discount = chance.choice(products), chance.choice([0, 0, 0, 0.05, 0.1, 0.2])
        quantity = 1 + int(chance.expovariate(0.6 if product["list_price"] > 50 else 0.25))
        rows.append(
            {
                "order_id": 70001 + number,
                "order_date": _YEAR + timedelta(day),
                "customer_id": 5001 + int(300 * chance.random() ** 1.4),
                "product_id": product["product_id"],
                "channel": _pick(chance, marketplace=2, phone=1, store=3, web=5),
                "quantity": quantity,
                "discount": discount,
                "revenue": round(quantity * product["list_price"] * (1 - discount), 2),
                "status": _pick(chance, delivered=86, returned=8, cancelled=6),
            }
        )
    return rows


def _departments(chance: Random) -> list[dict]:
    return [
        {"dept_id": 10 * number, "department": name, "office": office}
        for number, (name, office, _, _) in enumerate(_DEPARTMENTS, 1)
    ]


def _employees(chance: Random) -> list[dict]:
    rows, sizes = [], [size for *_, size in _DEPARTMENTS]
    for number in range(460):
        (department,) = chance.choices(range(len(sizes)), sizes)
        level = _pick(chance, Junior=4, Mid=5, Senior=3, Lead=1)
        factor = {"Junior": 0.75, "Mid": 1, "Senior": 1.3, "Lead": 1.6}[level]
        salary = _DEPARTMENTS[department][2] * factor * chance.gauss(1, 0.08)
        rating = round(min(chance.gauss(3.2 + factor / 3, 0.6), 5), 1)
        rows.append(
            {
                "employee_id": 2001 + number,
                "dept_id": 10 * (department + 1),
                "level": level,
                "hire_date": _YEAR - timedelta(int(chance.triangular(-360, 3600, 300))),
                "salary": int(round(salary, -1)),
                "remote": chance.random() < 0.34,
                "rating": rating if chance.random() > 0.09 else None,
            }
        )
    return rows


def _stations(chance: Random) -> list[dict]:
    return [
        {"station_id": number, "name": name, "district": district, "docks": 10 + 4 * size}
        for number, (name, district, size) in enumerate(_STATIONS, 1)
    ]


def _trips(chance: Random) -> list[dict]:
    rows, sizes = [], [size for *_, size in _STATIONS]
    while len(rows) < 2400:
        day = datetime(2024, 4, 1) + timedelta(chance.randrange(183))
        if chance.random() > (0.6, 0.65, 0.7, 0.7, 0.75, 1, 0.55)[day.weekday()]:
            continue
        hour = chance.gauss(chance.choice([8.3, 13, 17.6]), 1.6) % 24
        rider, bike = _pick(chance, member=7, casual=3), _pick(chance, classic=6, electric=4)
        km = chance.lognormvariate(1.25 if rider == "casual" else 0.85, 0.5)
        speed = (17 if bike == "electric" else 12) * chance.uniform(0.6, 1.2)
        rows.append(
            {
                "started_at": day + timedelta(minutes=int(hour * 60)),
                "start_station_id": chance.choices(range(1, len(sizes) + 1), sizes)[0],
                "rider_type": rider,
                "bike_type": bike,
                "distance_km": round(km, 2),
                "duration_min": round(km / speed * 60, 1),
            }
        )
    return sorted(rows, key=lambda row: row["started_at"])


def _tickets(chance: Random) -> list[dict]:
    rows = []
    for number, minute in enumerate(sorted(chance.sample(range(366 * 24 * 60), 950))):
        priority, opened = (
            _pick(chance, low=4, normal=8, high=3, urgent=1),
            timedelta(0, minute * 60),
        )
        hours = chance.expovariate(1 / {"low": 96, "normal": 50, "high": 20, "urgent": 7}[priority])
        is_closed = chance.random() < 0.87
        score = min(max(round(chance.gauss(4.3 - hours / 90, 0.9)), 1), 5)
        rows.append(
            {
                "Ticket ID": f"T-{3001 + number}",
                "opened": _YEAR + opened,
                "closed": _YEAR + opened + timedelta(minutes=int(hours * 60))
                if is_closed
                else None,
                "Priority": priority,
                "Topic": _pick(chance, Billing=4, Bug=3, Delivery=3, Login=6, Refund=2),
                "First Reply (min)": 2 + int(chance.expovariate(1 / (20 + hours / 2))),
                "CSAT": score if is_closed and chance.random() < 0.7 else None,
            }
        )
    return rows


def _weather(chance: Random) -> list[dict]:
    rows = []
    climates = {"Aberdeen": (11, 6, 0.5), "Lyon": (17, 11, 0.3), "Porto": (20, 6, 0.36)}
    for day in range(366):
        for city, (usual, swing, wet) in (climates | {"Turku": (9, 13, 0.4)}).items():
            high = usual - swing * cos(2 * pi * (day - 18) / 366) + chance.gauss(0, 3)
            rain = chance.expovariate(3 / usual) if chance.random() < wet else 0
            rows.append(
                {
                    "date": f"{_YEAR + timedelta(day):%Y-%m-%d}",
                    "city": city,
                    "temp_max": round(high, 1),
                    "temp_min": round(high - chance.uniform(4, 11), 1),
                    "rain_mm": round(rain, 1),
                    "wind_kmh": round(chance.gammavariate(4, 3 + 5 * wet), 1),
                }
            )
    return rows


_MAKERS = (_products, _customers, _orders, _departments, _employees, _stations, _trips)
_MAKERS += (_tickets, _weather)


@cache
def table(name: str) -> pd.DataFrame:
    (make,) = (maker for maker in _MAKERS if maker.__name__ == f"_{name}")
    return pd.DataFrame(make(Random(name)))
