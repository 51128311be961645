"""The start of every request to a small model. It never changes, so a server reads it once."""

from ...agent.messages import Message
from ...base.markdown import fenced

DONE = "Done."

SYSTEM = """\
You analyse data in a Python notebook. Answer each request about the data with one block of short \
pandas code. Start it with a comment on what is wanted, and print just that. Use the variables, \
columns and values exactly as they are listed, mind their units, and never make up data. When the \
output answers the request, reply: Done."""

CHAT_SYSTEM = "You help an analyst with a Python notebook. Answer in a few plain sentences."
REWRITE_SYSTEM = """\
You rewrite a cell of a Python notebook. Make every change that is asked for and no other. Reply \
with the whole new cell, and no more."""
FIX_FINDINGS = "If this makes the output wrong, correct the code:"
FIX_ERROR = "That failed. Correct it, or do it in a simpler way."

# Several tables, and none is `df`: shown only one, the model copies its name.
_ORDERS = """\
Files: shops.xlsx (9 kB)

Variables:
orders: DataFrame, 940 rows x 5 columns
  'shop' int64: 1 to 12
  'Day' datetime64[us]: 2023-01-02 to 2024-12-30
  'channel' str: 'Web', 'In store'
  'item' str: 'Lamp', 'Desk', 'Rug', ...
  'price' float64: 4.5 to 880; 7 missing"""
_SHOPS = """\
Loaded shops.xlsx as shops: 12 rows, 3 columns.

New or changed variables:
shops: DataFrame, 12 rows x 3 columns
  'number' int64: 1 to 12
  'city' str: 'Oslo', 'Lima'
  'staff' int64: 2 to 31"""
_TREES = """\
New or changed variables:
trees: DataFrame, 310 rows x 5 columns
  'Tag' str: 'A17', 'B02', 'C44', ...
  'Kind' category: 'oak', 'elm', 'ash'
  'Height (m)' float64: 1.2 to 38
  'Age' int64: 3 to 240
  'Sick' int64: 0, 1"""


def _exchange(request: str, *steps: tuple[str, str]) -> list[Message]:
    """Each step is code and its output."""
    messages = [Message("user", request)]
    for code, output in steps:
        messages.append(Message("assistant", fenced(code, "python")))
        messages.append(Message("user", f"Output:\n{output}"))
    return [*messages, Message("assistant", DONE)]


def _question(request: str, code: str, output: str) -> list[Message]:
    return _exchange(request, (code, output))


EXAMPLES = [
    *_question(
        f"{_ORDERS}\n\nWhich item is dearest online, on average?",
        "# one item\n"
        "online = orders[orders['channel'] == 'Web']\n"
        "print(online.groupby('item')['price'].mean().idxmax())",
        "Desk",
    ),
    Message("user", "thanks! what is a median?"),
    Message("assistant", "The middle value: half of the values are below it, and half above."),
    *_question(
        "Is Rug the item that we sell least?",
        "# yes or no\nprint(orders['item'].value_counts().idxmin() == 'Rug')",
        "False",
    ),
    *_exchange(
        "Add the shops file, and plot the revenue of each city.",
        ("shops = load_data('shops.xlsx')", _SHOPS),
        (
            "# a table and a chart\n"
            "joined = orders.merge(shops, left_on='shop', right_on='number')\n"
            "by_city = joined.groupby('city', as_index=False)['price'].sum()\n"
            "print(by_city)\n"
            "chart(by_city, kind='bar', x='city', y='price')",
            "   city    price\n0  Lima  40210.5\n1  Oslo  61877.0\n[figure shown to the user]",
        ),
    ),
    *_question(
        "as a line by month too",
        "# a chart\n"
        "chart(joined, kind='line', x='Day', y='price', color='city', agg='sum', period='month')",
        "[figure shown to the user]",
    ),
    *_question(
        f"{_TREES}\n\nAre there more oaks than sick trees?",
        "# yes or no\nprint((trees['Kind'] == 'oak').sum() > (trees['Sick'] == 1).sum())",
        "True",
    ),
    *_question(
        "What kind is the second tallest tree?",
        "# one Kind\nprint(trees.nlargest(2, 'Height (m)')['Kind'].iloc[-1])",
        "ash",
    ),
    *_question(
        "Test whether sick trees differ in age. Give their mean age and the p-value to 3 places.",
        "# mean age, p-value, verdict\n"
        "from scipy import stats\n"
        "sick = trees.loc[trees['Sick'] == 1, 'Age'].dropna()\n"
        "healthy = trees.loc[trees['Sick'] == 0, 'Age'].dropna()\n"
        "p_value = stats.ttest_ind(sick, healthy).pvalue\n"
        "print('mean age:', round(sick.mean(), 3))\n"
        "print('p-value:', round(p_value, 3))\n"
        "print('differ' if p_value < 0.05 else 'do not differ')",
        "mean age: 88.125\np-value: 0.004\ndiffer",
    ),
    *_question(
        "What are the 2 most common ages?",
        "# a list of Age\nprint(trees['Age'].value_counts().nlargest(2).index.tolist())",
        "[12, 40]",
    ),
    *_question(
        "Are all the trees under 3000 cm?",
        "# yes or no; 3000 cm is 30 m\nprint((trees['Height (m)'] < 30).all())",
        "False",
    ),
    *_question(
        "List the first 2 different kinds.",
        "# a list of Kind\nprint(trees['Kind'].dropna().unique().tolist()[:2])",
        "['oak', 'elm']",
    ),
    *_question(
        "List the tags of the 3 youngest trees.",
        "# a list of Tag\nprint(trees.nsmallest(3, 'Age')['Tag'].tolist())",
        "['C44', 'F09', 'A31']",
    ),
    *_question("How many trees do we have?", "# a number\nprint(len(trees))", "310"),
]
END_OF_EXAMPLES = "That was all for those tables, and they are gone. This is a new notebook."
