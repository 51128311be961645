"""The everyday questions whose failures may be read and mended."""

import pandas as pd

from .everyday import Ask, count, each, percent, top
from .labels import Number

QUESTIONS = [
    Ask(
        "filters",
        "How many web orders were returned?",
        lambda orders: count((orders.channel == "web") & (orders.status == "returned")),
    ),
    Ask(
        "filters",
        "What's the median salary of our remote seniors?",
        lambda employees: Number(employees.query("remote and level == 'Senior'").salary.median()),
    ),
    Ask(
        "filters",
        "What percentage of tickets are still open?",
        lambda tickets: percent(tickets.closed.isna()),
    ),
    Ask(
        "filters",
        "number of days it dropped below freezing in Turku",
        lambda weather: count((weather.city == "Turku") & (weather.temp_min < 0)),
    ),
    Ask(
        "groups",
        "Which channel brings in the most revenue, and how much?",
        lambda orders: [
            top(totals := orders.groupby("channel").revenue.sum()),
            Number(totals.max()),
        ],
    ),
    Ask(
        "groups",
        "Average first reply time by priority, please.",
        lambda tickets: each(tickets.groupby("Priority")["First Reply (min)"].mean(), 1),
    ),
    Ask(
        "groups",
        "Do casual riders go further than members? Give me the mean distance for both.",
        lambda trips: each(trips.groupby("rider_type").distance_km.mean(), 1),
    ),
    Ask(
        "groups",
        "Which city was the wettest over the year?",
        lambda weather: top(weather.groupby("city").rain_mm.sum()),
    ),
    Ask(
        "dates",
        "What was total revenue in Q3, counting every order whatever its status?",
        lambda orders: Number(orders.revenue[orders.order_date.dt.quarter == 3].sum()),
    ),
    Ask(
        "dates",
        "Which day of the week is busiest for rides?",
        lambda trips: top(trips.started_at.dt.day_name().value_counts()),
    ),
    Ask(
        "dates",
        "What was the average daily high in Lyon in July?",
        lambda weather: Number(
            weather.temp_max[
                (weather.city == "Lyon") & (pd.to_datetime(weather.date).dt.month == 7)
            ].mean(),
            1,
        ),
    ),
    Ask(
        "joins",
        "How much revenue came from customers in Spain? Include all statuses.",
        lambda orders, customers: Number(
            orders.merge(customers).query("country == 'Spain'").revenue.sum()
        ),
    ),
    Ask(
        "joins",
        "Which department pays best on average? I need its name, not the id.",
        lambda employees, departments: top(
            employees.merge(departments).groupby("department").salary.mean()
        ),
    ),
    Ask(
        "joins",
        "How many trips started in the Harbour district?",
        lambda trips, stations: count(
            trips.start_station_id.isin(stations.query("district == 'Harbour'").station_id)
        ),
    ),
    Ask(
        "follow-ups",
        "And for electric bikes only?",
        lambda trips: Number(trips.query("bike_type == 'electric'").duration_min.mean(), 1),
        after="How long does a trip take on average?",
    ),
    Ask(
        "follow-ups",
        "How many of those are about billing?",
        lambda tickets: count((tickets.Priority == "high") & (tickets.Topic == "Billing")),
        after="How many high-priority tickets have we had?",
    ),
    Ask(
        "follow-ups",
        "Break that down by level.",
        lambda employees: each(employees[employees.hire_date.dt.year == 2023].level.value_counts()),
        after="How many people did we hire in 2023?",
    ),
    Ask(
        "charts",
        "Bar chart of tickets per topic. Which one comes up most?",
        lambda tickets: top(tickets.Topic.value_counts()),
    ),
    Ask(
        "charts",
        "Plot monthly revenue as a line, and tell me the total for the best month.",
        lambda orders: Number(orders.groupby(orders.order_date.dt.month).revenue.sum().max()),
    ),
    Ask(
        "charts",
        "Show duration against distance in a scatter plot. What's the correlation?",
        lambda trips: Number(trips.duration_min.corr(trips.distance_km), 2),
    ),
]
