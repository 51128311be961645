"""More questions, in looser words. Whoever changes the agent does not read them."""

import pandas as pd

from .everyday import Ask, count, each, percent, top
from .labels import Number

QUESTIONS = [
    Ask(
        "filters",
        "How many delivered orders had a discount of 10% or more?",
        lambda orders: count((orders.status == "delivered") & (orders.discount >= 0.1)),
    ),
    Ask(
        "filters",
        "cancelled phone orders - how many, and what were they worth in total?",
        lambda orders: [
            count(lost := (orders.channel == "phone") & (orders.status == "cancelled")),
            Number(orders.revenue[lost].sum()),
        ],
    ),
    Ask(
        "filters",
        "How many corporate customers do we have in Germany?",
        lambda customers: count(
            (customers.segment == "Corporate") & (customers.country == "Germany")
        ),
    ),
    Ask(
        "filters",
        "headcount on more than 80k?",
        lambda employees: count(employees.salary > 80_000),
    ),
    Ask(
        "filters",
        "How many junior employees have no rating?",
        lambda employees: count((employees.level == "Junior") & employees.rating.isna()),
    ),
    Ask(
        "filters",
        "what % of e-bike rides go over 5km",
        lambda trips: percent(trips.query("bike_type == 'electric'").distance_km > 5),
    ),
    Ask(
        "filters",
        "What is the longest trip by a member, in minutes?",
        lambda trips: Number(trips.query("rider_type == 'member'").duration_min.max(), 1),
    ),
    Ask(
        "filters",
        "how many urgent tix waited over half an hour for a first responce",
        lambda tickets: count((tickets.Priority == "urgent") & (tickets["First Reply (min)"] > 30)),
    ),
    Ask(
        "filters",
        "What is the average CSAT on refund tickets?",
        lambda tickets: Number(tickets.query("Topic == 'Refund'").CSAT.mean(), 1),
    ),
    Ask(
        "filters",
        "Porto, bone dry days with a high above 25 - how many?",
        lambda weather: count(
            (weather.city == "Porto") & (weather.rain_mm == 0) & (weather.temp_max > 25)
        ),
    ),
    Ask(
        "groups",
        "What is the average revenue per order in each channel, for delivered orders only?",
        lambda orders: each(
            orders.query("status == 'delivered'").groupby("channel").revenue.mean()
        ),
    ),
    Ask(
        "groups",
        "which channel gets the biggest share of its orders sent back, and whats the rate",
        lambda orders: [
            top(rates := (orders.status == "returned").groupby(orders.channel).mean()),
            Number(100 * rates.max(), 1, is_percent=True),
        ],
    ),
    Ask(
        "groups",
        "How many customers are there in each segment?",
        lambda customers: each(customers.segment.value_counts()),
    ),
    Ask(
        "groups",
        "avg pay, wfh vs office based",
        lambda employees: each(employees.groupby("remote").salary.mean()),
    ),
    Ask(
        "groups",
        "Give me the median salary for each level.",
        lambda employees: each(employees.groupby("level").salary.median()),
    ),
    Ask(
        "groups",
        "total kms ridden, split by kind of bike",
        lambda trips: each(trips.groupby("bike_type").distance_km.sum()),
    ),
    Ask(
        "groups",
        "Which topic has the most tickets that haven't been closed?",
        lambda tickets: top(tickets[tickets.closed.isna()].Topic.value_counts()),
    ),
    Ask(
        "groups",
        "at which priority are people least happy with us? mean satisfaction score for it too pls",
        lambda tickets: [
            top(-(scores := tickets.groupby("Priority").CSAT.mean())),
            Number(scores.min(), 1),
        ],
    ),
    Ask(
        "groups",
        "What was the highest temperature recorded in each city?",
        lambda weather: each(weather.groupby("city").temp_max.max(), 1),
    ),
    Ask(
        "groups",
        "least windy place on avg?",
        lambda weather: top(-weather.groupby("city").wind_kmh.mean()),
    ),
    Ask(
        "dates",
        "How many orders were placed between 15 March and 15 April 2024, both days included?",
        lambda orders: count(orders.order_date.between("2024-03-15", "2024-04-15")),
    ),
    Ask(
        "dates",
        "order count H2 vs H1, up by what %?",
        lambda orders: Number(
            100 * ((late := orders.order_date.dt.month > 6).sum() / (~late).sum() - 1),
            1,
            is_percent=True,
        ),
    ),
    Ask(
        "dates",
        "How many customers signed up in 2022?",
        lambda customers: count(customers.signup_date.dt.year == 2022),
    ),
    Ask(
        "dates",
        "old timers who joined before 2018: how many and what do they make on average",
        lambda employees: [
            count(early := employees.hire_date.dt.year < 2018),
            Number(employees.salary[early].mean()),
        ],
    ),
    Ask(
        "dates",
        "How many trips started on a Saturday or Sunday?",
        lambda trips: count(trips.started_at.dt.dayofweek >= 5),
    ),
    Ask(
        "dates",
        "# of rides in aug that set off before 9am",
        lambda trips: count((trips.started_at.dt.month == 8) & (trips.started_at.dt.hour < 9)),
    ),
    Ask(
        "dates",
        "What is the median time from opening to closing a ticket, in hours?",
        lambda tickets: Number(
            (tickets.closed - tickets.opened).dt.total_seconds().median() / 3600, 1
        ),
    ),
    Ask(
        "dates",
        "how many tickets got wrapped up on the same calender day they came in",
        lambda tickets: count(tickets.closed.dt.normalize() == tickets.opened.dt.normalize()),
    ),
    Ask(
        "dates",
        "On which date did Aberdeen get the most rain?",
        lambda weather: top(
            weather.set_index(pd.to_datetime(weather.date)).query("city == 'Aberdeen'").rain_mm
        ),
    ),
    Ask(
        "dates",
        "porto total precip oct thru dec",
        lambda weather: Number(
            weather.query("city == 'Porto' and date >= '2024-10-01'").rain_mm.sum(), 1
        ),
    ),
    Ask(
        "joins",
        "Which product category has the highest revenue from delivered orders?",
        lambda orders, products: top(
            orders.merge(products).query("status == 'delivered'").groupby("category").revenue.sum()
        ),
    ),
    Ask(
        "joins",
        "how many kettles did we shift? units, delivered only",
        lambda orders, products: Number(
            orders.merge(products)
            .query("product == 'Kettle' and status == 'delivered'")
            .quantity.sum()
        ),
    ),
    Ask(
        "joins",
        "How many customers have never placed an order?",
        lambda customers, orders: count(~customers.customer_id.isin(orders.customer_id)),
    ),
    Ask(
        "joins",
        "number of furniture orders from italian clients, any status",
        lambda orders, customers, products: Number(
            len(
                orders.merge(customers)
                .merge(products)
                .query("country == 'Italy' and category == 'Furniture'")
            )
        ),
    ),
    Ask(
        "joins",
        "What is the total profit on delivered orders, as revenue minus the cost of the units?",
        lambda orders, products: Number(
            (sold := orders.merge(products).query("status == 'delivered'")).revenue.sum()
            - (sold.quantity * sold.unit_cost).sum()
        ),
    ),
    Ask(
        "joins",
        "wage bill for the Leeds depts, remote ppl included?",
        lambda employees, departments: Number(
            employees.merge(departments).query("office == 'Leeds'").salary.sum()
        ),
    ),
    Ask(
        "joins",
        "What percentage of the Engineering department works remotely?",
        lambda employees, departments: percent(
            employees.merge(departments).query("department == 'Engineering'").remote
        ),
    ),
    Ask(
        "joins",
        "how big is the marketing team and whats their avg perf score",
        lambda employees, departments: [
            Number(len(team := employees.merge(departments).query("department == 'Marketing'"))),
            Number(team.rating.mean(), 1),
        ],
    ),
    Ask(
        "joins",
        "What is the name of the station where the most casual trips start?",
        lambda trips, stations: top(
            trips.merge(stations, left_on="start_station_id", right_on="station_id")
            .query("rider_type == 'casual'")["name"]
            .value_counts()
        ),
    ),
    Ask(
        "joins",
        "avg ride time in mins for pickups at the uni",
        lambda trips, stations: Number(
            trips.merge(stations, left_on="start_station_id", right_on="station_id")
            .query("name == 'University'")
            .duration_min.mean(),
            1,
        ),
    ),
    Ask(
        "follow-ups",
        "What is the total revenue of those orders?",
        lambda orders: Number(
            orders.query("channel == 'store' and status == 'returned'").revenue.sum()
        ),
        after="How many store orders were returned?",
    ),
    Ask(
        "follow-ups",
        "same for poland",
        lambda orders, customers: count(orders.merge(customers).country == "Poland"),
        after="How many orders came from customers in France, whatever their status?",
    ),
    Ask(
        "follow-ups",
        "And which is the cheapest?",
        lambda products: top(
            -products.query("category == 'Electronics'").set_index("product").list_price
        ),
        after="Which electronics product has the highest list price?",
    ),
    Ask(
        "follow-ups",
        "ok now w/o the leads",
        lambda employees: Number(employees.query("level != 'Lead'").salary.mean()),
        after="whats our mean salary",
    ),
    Ask(
        "follow-ups",
        "How many of them are seniors?",
        lambda employees, departments: count(
            employees.merge(departments).query("department == 'Sales'").level == "Senior"
        ),
        after="How many employees work in Sales?",
    ),
    Ask(
        "follow-ups",
        "sorry meant 45",
        lambda trips: count(trips.duration_min > 45),
        after="how many rides ran longer than 30 mins",
    ),
    Ask(
        "follow-ups",
        "Split that by rider type.",
        lambda trips: each(trips[trips.started_at.dt.month == 6].rider_type.value_counts()),
        after="How many trips started in June?",
    ),
    Ask(
        "follow-ups",
        "as a % of all tickets?",
        lambda tickets: percent(tickets.Topic == "Bug"),
        after="count of bug reports",
    ),
    Ask(
        "follow-ups",
        "What about the median?",
        lambda tickets: Number(tickets.query("Topic == 'Login'")["First Reply (min)"].median(), 1),
        after="What is the mean first reply time for login tickets, in minutes?",
    ),
    Ask(
        "follow-ups",
        "and how cold did it get there? lowest of the yr",
        lambda weather: Number(
            weather.temp_min[weather.city == weather.city[weather.temp_max.idxmax()]].min(), 1
        ),
        after="which city had the single hottest day",
    ),
    Ask(
        "charts",
        "Make a pie chart of orders by status. What percentage were delivered?",
        lambda orders: percent(orders.status == "delivered"),
    ),
    Ask(
        "charts",
        "top 5 items by units ordered (any status) as bars, who's number one?",
        lambda orders, products: top(orders.merge(products).groupby("product").quantity.sum()),
    ),
    Ask(
        "charts",
        "Draw a bar chart of customers per country and tell me which country has the fewest.",
        lambda customers: top(-customers.country.value_counts()),
    ),
    Ask(
        "charts",
        "histo of pay pls + the median",
        lambda employees: Number(employees.salary.median()),
    ),
    Ask(
        "charts",
        "Plot the number of hires per year. How many were there in the biggest year?",
        lambda employees: Number(employees.hire_date.dt.year.value_counts().max()),
    ),
    Ask(
        "charts",
        "graph rides by hour of day, how many in total fall in the peak hour",
        lambda trips: Number(trips.started_at.dt.hour.value_counts().max()),
    ),
    Ask(
        "charts",
        "Show a box plot of trip duration by rider type, and give me the mean for each.",
        lambda trips: each(trips.groupby("rider_type").duration_min.mean(), 1),
    ),
    Ask(
        "charts",
        "chart the spread of satisfaction scores. how many gave us a 5?",
        lambda tickets: count(tickets.CSAT == 5),
    ),
    Ask(
        "charts",
        "Plot tickets opened per month as a line. How many were opened in the quietest month?",
        lambda tickets: Number(tickets.opened.dt.month.value_counts().min()),
    ),
    Ask(
        "charts",
        "turku highs vs lows scatter, how correlated r they",
        lambda weather: Number(
            (days := weather.query("city == 'Turku'")).temp_max.corr(days.temp_min), 2
        ),
    ),
]
