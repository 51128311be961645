"""The English words for each operation, as verbose patterns that match whole words."""

FUNCTIONS = {
    "iqr": r"inter-?quartile\ range|iqr",
    "std": r"standard\ deviations?|std|stdev|sd",
    "mean": r"mean|means|averages?|avg|typical(?:ly)?",
    "median": r"medians?",
    "sum": r"total(?!\ (?:number|count))s?|sum|summed|altogether|combined|all\ told"
    r"|adds?\ up\ to",
    "var": r"variance",
    "skew": r"skew\w*",
    "kurt": r"kurtosis",
    "range": r"range(?!\ of\ \d)",
    "percentile": r"(?:\d+(?:st|nd|rd|th)\ )?(?:percentile|quantile|quartile)",
}
TESTS = {
    "outliers": r"outliers?",
    "normality": r"normality|normally|gaussian|shapiro"
    r"|(?:normal|bell)[- ](?:distribution|curve|shaped)",
    "independence": r"chi[- ]?squared?",
    "difference": r"t[- ]?test|anova|mann[- ]whitney|kruskal|significant(?:ly)?\ differ\w*"
    r"|differ\w*\ significant(?:ly)?|statistically",
    "line": r"slope|r[- ]?squared|(?:fit\ an?|best[- ]fit)\ (?:straight\ )?line",
    "correlation": r"correlat\w+|corr|pearson|spearman|kendall|related|relationship",
}
COUNT = r"""(?<!by\ )how\ many|number\ of|count(?:\ of)?|counts|headcount|how\ often
    |frequency(?:\ of)?|\#\ of"""
SHARE = r"percent(?:age)?s?|pct|(?<![\d\0])%|share|proportions?|fraction|rates?|how\ likely"
MONEY = r"revenue|money|income|takings|turnover|dollars|euros|bill|worth|total\ value"
AMOUNTS = rf"{MONEY}|sales|spend\w*|costs?|volume|value|amount|pounds"
TRADING = r"\b(?:sold|sells?|spen[dt]s?|earn(?:s|ed)?|paid|pays?|bought|buys?)"
MONEY_NAMES = {
    "price",
    "cost",
    "value",
    "amount",
    "amt",
    "total",
    "revenue",
    "rev",
    "sales",
    "spend",
}
MONEY_NAMES |= {"income", "salary", "fee", "rent", "usd", "eur", "gbp"}
DISTINCT = r"separate|distinct|unique|different"
MISSING = r"missing|nulls?|nans?|blanks?|empty"

LOWEST = r"""lowest|(?<!at\ )least|fewest|smallest|cheapest|coldest|coolest|youngest|shortest
    |slowest|lightest|worst|earliest|driest|quietest|poorest|weakest|rarest|calmest|minimum|min
    |bottom"""
HIGHEST = r"""(?<!at\ )most|max|maximum|top|best|peak|leading|(?<=the\ )mode(?=\ of)
    |(?!(?:inter|harv|requ|sugg|for|inv|prot|cont|dig|arr|hon|mod|manif|back)est
        |\w*west|\w*test\b(?<!ttest)(?<!atest))[a-z]{3,}est"""
#: Any other word that ends so may be a name, such as Budapest.
SURELY_SUPERLATIVE = rf"{LOWEST}|best|highest|largest|biggest|longest|latest|newest|oldest"
#: Of these, the worst is the most.
ILLS = r"late|delay|wait|cost|error|churn|scrap|defect|return|cancel|downtime|loss|fail|complain"
SUPERLATIVE = rf"{LOWEST}|{HIGHEST}"

#: What stands before the thing that rows are grouped by.
GROUPING = r"\b(?:by|per|each|every|across|among\ the|between|breakdown\ of|vs\.?|versus)"
#: What stands before a second such thing.
AND_GROUPING = r"\b(?:by|per|each|every|across|which)(?:\ [\w'\"`]+){1,3}(?:,|,?\ (?:and|then|&))"
CHOOSING = (
    r"\b(?:which|what|whose|(?:top|bottom)\ \d*|\d+\ \w+est"
    r"|(?:most|least)\ (?:common|frequent|popular))"
)
WHEN = r"^when(?=\ (?:is|was|are|were|do|does|did|has|have)\b|'s)"
#: What follows the thing that is ranked, as in "the shop with the most sales".
WINNING = rf"(?:with|that|which|having)(?:\ \w+){{0,3}}\ (?:{SUPERLATIVE})"
#: What may stand between a column's name and its value.
LINKING = r"of|is|was|are|were|an?|the|that|it|has|have|had|at|score|values?|column"
COMPARING = r"vs\.?|versus|compared?|than|both|each|differ\w*|respectively|separately"
#: A flag is then wanted with each of its values.
BOTH_SIDES = r"""vs\.?|versus|differ\w*|with\ (?:and|or)\ without|and\ non
    |(?:and|with|to|than|against)\ (?:everyone\ else|the\ rest|the\ others)"""
WEIGHING = rf"{COMPARING}|which|who|more|less|fewer|higher|lower|better|longer"
CHANGE = r"""grow(?:th)?|grown(?!\ (?:on|in|at|with))|grew|changed?|increased?|decreased?
    |declined?|gain(?:ed)?|rise
    |(?:go|went|gone)\ (?:up|down)|(?:rose|f[ae]ll|drop(?:ped)?)(?=\ from|\ by)"""
#: It asks how far two figures are apart.
APART = r"""how\ (?:much|many)\ (?:\w+\ )?(?:more|less|fewer|\w+er(?=\ .*than))
    |by\ how|differences?|gap"""
NEGATION = (
    r"\b(?:not|non|no|never|without|exclud\w+|ignor\w+|leav\w+\ out|except|outside|other\ than"
    r"|apart\ from|besides|neither|(?:all|everything|everyone|anything)\ but)|n't"
)

CHARTS = {
    "hist": r"histograms?|hist",
    "scatter": r"scatter(?:\ ?plot)?",
    "box": r"box[- ]?plots?",
    "pie": r"pie|donut",
    "line": r"line(?:\ (?:chart|graph|plot))?(?!\ (?:items?|of))",
    "bar": r"bars?",
}
DRAWING = r"trend\ line|plot|chart|graph(?:ic)?|draw|visuali[sz]e"

#: What no query does. The model writes code for these.
OTHER_WORK = r"""
    fit(?!\ an?\ (?:straight\ )?line|\ line|\W*$|\ (?:that|this))
    |train|predict\w*|forecast\w*|regress\w*|cluster\w*
    |classif\w+|pca|accuracy|rmse|fill|impute|replace|rename|convert|delete|clean|encode|scale
    |(?:normali|standardi|categori)[sz]\w+|save|export|write|load|read|merge|join|pivot|melt
    |reshape|sort|bins?|buckets?|heat\ ?map|matrix|describe|summari[sz]e|summary|overview|dtypes?
    |duplicat\w+|(?:which|what|many|all|list|numeric\w*)\ columns|explain|why
    |cumulative|running|rolling|moving|weighted|\w+-over-\w+|\d+\ standard\ deviations?
    |standard\ error|geometric|harmonic|trimmed|log|logarithm|paired|absolute|^(?:drop|remove)
    |what\ does\ [^?]*\ mean|how\ (?:do|would|can|should)\ i|copy
    |consecutive|streak|previous|last\ (?:\d+\ )?(?:day|week|month|quarter|year)s?
    |this\ (?:week|month|quarter|year)|today|yesterday
"""
#: What may come before a follow-up's own words.
ASIDE = r"^(?:\W*(?:thanks|thank\ you|sorry|great|good|nice|cool|right|hm+|oops|wait|no)[.,!])+"
FOLLOWING = r"""
    ^\W*(?:and|actually|i\ (?:meant?|wanted)|do\ the\ same|excluding|leave\ (?:\w+\ ){0,3}out
        |now|again|also|exclude|without
        |then|but|only|just|same|ok(?:ay)?|(?:what|how)\ about|what\ if
        |make\ (?:that|it))\b
    |^\W*(?:by|per)\ \w+(?:\ \w+)?\W*$
    |^\W*(?:split|break|broken)\ (?:(?:it|that|this|down)\ )*by\ [\w\ ]+\W*$
    |^[^.?!,]*\b(?:(?:of|for|among|were|are)\ (?:those|these|them|that|it)
        |(?:is|was|does|'s)\ (?:that|their|its)|(?:did|do|are|were|have)\ they|(?:are|were)\ their
        |(?:break|split|plot|chart|show|do|draw|group)\ (?:that|it|this|those|them))\b
    |^[^.?!,]*\b(?:those(?!\ (?:who|with|that|in|aged))|them|that\ \w+'s)\b|\binstead\ of\b
    |^(?:\S+\ ){0,8}(?:too|as\ well|the\ rest)\W*$|^(?:\S+\ ){0,3}rather\ than\b|\binstead\W*$
"""
#: Words that say nothing of the data, beside the ranker's fillers.
IDLE = r"""calculate|compute|determine|find|check|identify|report|list|work|need|want|know|like
    |thanks|pls|hi|hey|whats|data(?:set|frame)?|table|columns?|rows?|records?|values?|entries
    |overall|all|only|now|many|much|more|less|same|thing|split|break|down|yes|ever|got|make|see
    |here|name|number|but|m|ve|d|both|higher|lower|people|persons?|ones?"""
#: These too change no answer, but unlike those they may be the name of a column.
PLAIN = r"""significant\w*|differ\w*|round(?:ed)?|decimals?|places?
    |per|vs|versus|between|against|across|through|during|over|every|single|whole|whatever
    |re|ll|(?:do|did|is|are|was|were|have|has)n|taken|instead|actually|probably|sorry|meant
    |ok(?:ay)?|hm+|say|looks?|let|wants|new|kind
    |com(?:e|es|ing)|came|go|goes|went|take|takes|took|brings?|brought|gets|made|makes|times?
    |compared?|big|long|far|side|too|well|respectively|quick(?:ly)?|exactly|really|currently"""

#: Words for the values that nearly every table of people has.
SYNONYMS = {
    **dict.fromkeys(("woman", "women", "girl", "lady", "female"), ("female", "f", "woman")),
    **dict.fromkeys(("man", "men", "boy", "male"), ("male", "m", "man")),
}
_OPPOSED = [
    ("pass", "fail"),
    ("success", "fail"),
    ("active", "inactive"),
    ("approved", "rejected"),
    ("accepted", "rejected"),
    ("won", "lost"),
    ("present", "absent"),
    ("survived", "died"),
    ("online", "offline"),
    ("open", "closed"),
]
#: A flag that is named by one of a pair is false for the other.
OPPOSITES = [*_OPPOSED, *((second, first) for first, second in _OPPOSED)]
_WEIGHTS = ("weight", "wt", "mass", "kg")
#: Words for what columns are mostly called.
COLUMN_WORDS = {
    **dict.fromkeys(("unit", "piece"), ("qty", "quantity")),
    **dict.fromkeys(("old", "older", "younger", "oldest", "youngest", "aged"), ("age",)),
    "kid": ("children",),
    "gender": ("sex",),
    **dict.fromkeys(("weight", "weigh", "heavy", "heavier", "heaviest"), _WEIGHTS),
    "hour": ("hrs", "hours", "hour"),
    "hectare": ("ha", "hectares"),
    "kilo": ("kg",),
    "calory": ("kcal", "calories"),
    "distance": ("distance", "dist", "km", "miles"),
    "year": ("yr",),
}
#: Those of the cues above that are worth knowing through a slip of the finger.
LONG_CUES = (
    "average",
    "median",
    "standard",
    "deviation",
    "correlation",
    "histogram",
    "percentage",
    "percentile",
    "outliers",
    "highest",
    "distinct",
    "maximum",
    "minimum",
    "monthly",
    "scatter",
)
