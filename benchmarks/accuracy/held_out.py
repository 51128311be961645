"""The everyday questions that check whether tuning carries over.

DON'T READ ON if you change the agent: a question that you have seen no longer checks that.
They are of the same kinds, in the same numbers and over the same tables as those in tuning.py.
"""

import pandas as pd

from .everyday import Ask, count, each, percent, top
from .labels import Number

QUESTIONS = [
    Ask(
        "filters",
        "Count the rides over 30 minutes that were taken by members.",
        lambda trips: count((trips.duration_min > 30) & (trips.rider_type == "member")),
    ),
    Ask(
        "filters",
        "I need the average order value for cancelled phone orders.",
        lambda orders: Number(
            orders.query("status == 'cancelled' and channel == 'phone'").revenue.mean()
        ),
    ),
    Ask(
        "filters",
        "What share of staff don't have a rating yet?",
        lambda employees: percent(employees.rating.isna()),
    ),
    Ask(
        "filters",
        "strongest wind recorded in Porto on a dry day?",
        lambda weather: Number(weather.query("city == 'Porto' and rain_mm == 0").wind_kmh.max(), 1),
    ),
    Ask(
        "groups",
        "Where do most of our customers come from, and how many are there in that country?",
        lambda customers: [top(sizes := customers.country.value_counts()), Number(sizes.max())],
    ),
    Ask(
        "groups",
        "Give me total payroll for each level.",
        lambda employees: each(employees.groupby("level").salary.sum()),
    ),
    Ask(
        "groups",
        "Compare the median ride time of classic and electric bikes.",
        lambda trips: each(trips.groupby("bike_type").duration_min.median(), 1),
    ),
    Ask(
        "groups",
        "Which priority gets the worst CSAT on average?",
        lambda tickets: top(-tickets.groupby("Priority").CSAT.mean()),
    ),
    Ask(
        "dates",
        "How many tickets came in at weekends?",
        lambda tickets: count(tickets.opened.dt.day_of_week >= 5),
    ),
    Ask(
        "dates",
        "On what date did we take the most revenue? All orders count.",
        lambda orders: top(orders.groupby("order_date").revenue.sum()),
    ),
    Ask(
        "dates",
        "How much rain fell in Aberdeen from the start of October to the end of the year?",
        lambda weather: Number(
            weather.rain_mm[
                (weather.city == "Aberdeen") & (pd.to_datetime(weather.date).dt.month >= 10)
            ].sum()
        ),
    ),
    Ask(
        "joins",
        "Across all orders, how many units of Kitchen products were ordered?",
        lambda orders, products: Number(
            orders.merge(products).query("category == 'Kitchen'").quantity.sum()
        ),
    ),
    Ask(
        "joins",
        "What's the name of the station where the most rides begin?",
        lambda trips, stations: top(
            trips.start_station_id.map(stations.set_index("station_id").name).value_counts()
        ),
    ),
    Ask(
        "joins",
        "What is the headcount of the Bristol office?",
        lambda employees, departments: count(employees.merge(departments).office == "Bristol"),
    ),
    Ask(
        "follow-ups",
        "Same thing for Lyon.",
        lambda weather: Number(weather.query("city == 'Lyon'").temp_min.min(), 1),
        after="What's the lowest temperature that Turku had?",
    ),
    Ask(
        "follow-ups",
        "What revenue do they add up to?",
        lambda orders: Number(orders.query("quantity >= 10").revenue.sum()),
        after="How many orders were for 10 units or more?",
    ),
    Ask(
        "follow-ups",
        "Now split it by rider type.",
        lambda trips: each(
            trips[trips.started_at.dt.month == 6].groupby("rider_type").distance_km.sum()
        ),
        after="How many kilometres were ridden in June?",
    ),
    Ask(
        "charts",
        "Chart the mean daily high for each city, and say which is warmest.",
        lambda weather: top(weather.groupby("city").temp_max.mean()),
    ),
    Ask(
        "charts",
        "Can I see hires per year on a graph? How many joined in the peak year?",
        lambda employees: Number(employees.hire_date.dt.year.value_counts().max()),
    ),
    Ask(
        "charts",
        "Draw a histogram of first reply times and give me the mean.",
        lambda tickets: Number(tickets["First Reply (min)"].mean(), 1),
    ),
]
