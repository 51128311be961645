"""The Altair half of a chart's cell."""

from dataclasses import dataclass
from typing import Any

from .code import bracketed, call, literal
from .fields import PERIOD_RULES, Field, capitalised, plain_text, round_step
from .roles import ADDITIVE, Roles
from .table import Table

#: Okabe and Ito's colours, which colour-blind readers can tell apart. Grey stands in for black.
COLORS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#F0E442", "#999999"]
MAX_TITLE_CHARACTERS = 120
PANELS_ACROSS = 3
_UNNAMED = ("index", "series")

Channels = dict[str, str]


@dataclass
class Drawing:
    roles: Roles
    table: Table

    def code(self, title: str, layers: list[str]) -> str:
        """`layers` are drawn over the chart."""
        layers = [*self._layers(), *layers]
        chart = layers[0] if len(layers) == 1 else call("alt.layer", *layers)
        heading = literal(plain_text(title, MAX_TITLE_CHARACTERS) or self.title)
        if notes := [*self.table.notes.values()]:
            subtitle = notes[0] if len(notes) == 1 else bracketed("[", notes, "]")
            heading = call("alt.Title", heading, subtitle=subtitle)
        size = {name: str(length) for name, length in self._size().items()}
        if not (facet := self.roles.facet):
            return chart + call(".properties", title=heading, **size)
        panels = call(".facet", self.channel("Facet", facet), columns=str(PANELS_ACROSS))
        return chart + call(".properties", **size) + panels + call(".properties", title=heading)

    @property
    def title(self) -> str:
        roles = self.roles
        keys = [key.period or key.words for key in roles.keys]
        what = roles.value_title
        if roles.kind == "histogram":
            what = f"Distribution of {keys.pop(0)}"
        elif roles.kind == "scatter":
            what += f" against {keys.pop(0)}"
        keys = [words for words in keys if words not in _UNNAMED]
        by = " and ".join(filter(None, [", ".join(keys[:-1]), *keys[-1:]]))
        return plain_text(f"{what} by {by}" if by else what, MAX_TITLE_CHARACTERS)

    @property
    def is_sideways(self) -> bool:
        """Long labels read best beside their bars."""
        x = self.roles.x
        if not x or self.roles.kind not in ("bar", "stacked_bar", "box"):
            return self.roles.kind == "box"
        labels = self._labels(x)
        return (x.holds == "category" or x.top > 0) and len(labels) * max(map(len, labels)) > 70

    def position(self, *, as_layer: bool = False) -> Channels:
        """The channels that place a mark."""
        roles, x = self.roles, self.roles.x
        along, up = ("Y", "X") if self.is_sideways else ("X", "Y")
        if roles.kind == "pie":
            # Vega-Lite's own name for a slice's place in the legend.
            place = f"color_{x.name}_sort_index:Q" if x and self._order(x) else ""
            return {"theta": self.value("Theta"), "order": place and literal(place)}
        channels = {along.lower(): self._axis(along, x)} if x else {}
        if roles.row:
            return channels | {"y": self.channel("Y", roles.row)}
        if roles.series and roles.kind in ("bar", "box") and x:
            offset = f"{along}Offset"
            channels[f"{along.lower()}Offset"] = self.channel(offset, roles.series)
        if x and roles.kind == "histogram":
            channels["x2"] = literal(f"{x.name}_end")
        floats = roles.kind in ("scatter", "box")
        overlaps = roles.kind == "area" and roles.agg not in ("", *ADDITIVE) and not as_layer
        scale = "alt.Scale(zero=False)" * floats
        return channels | {up.lower(): self.value(up, scale=scale, stack="None" * overlaps)}

    def channel(self, name: str, key: Field, **options: str) -> str:
        is_plain = key.holds == "category" and not key.order
        kind = "N" if is_plain or key.top or name == "Color" else "O"
        if not key.discrete:
            kind = "T" if key.holds == "date" else "Q"
        order = self._order(key)
        options = {"sort": literal(order) if order else "", **options}
        title = capitalised(key.period) + f" ({key.unit})" * bool(key.unit) if key.period else ""
        shorthand = literal(f"{key.name}:{kind}")
        is_unnamed = key.words in _UNNAMED and name != "Tooltip"
        title = "None" if is_unnamed else literal(title or key.title)
        return call(f"alt.{name}", shorthand, title=title, **options)

    def _order(self, key: Field) -> list[Any]:
        present = self.table.frame[key.name].unique().tolist() if key.discrete else []
        order = [value for value in key.order if value in present]
        if key.top or (self.roles.kind == "pie" and self.roles.is_ranked and key is self.roles.x):
            order = sorted(present, key=lambda value: value == key.other)
        # Vega-Lite pastes these into an expression, where some characters can't stand.
        return order if all(str(value).isprintable() for value in order) else []

    def value(self, name: str, column: str = "", **options: str) -> str:
        shorthand = literal(f"{column or self.roles.value_name}:Q")
        title, guide = literal(self.roles.value_title), {"X": "axis", "Y": "axis"}.get(name)
        if guide and "axis" not in options:
            options["axis"] = self._number_axis(self._measured)
        return call(f"alt.{name}", shorthand, title=title, **options)

    @property
    def _measured(self) -> str:
        return "max" if self.table.is_summary else self.roles.value_name

    def number_format(self, column: str) -> str:
        values = self.table.frame[column].astype(float)
        if (
            (values % 1 == 0).all()
            and values.between(1800, 2200).all()
            and column != self._measured
        ):
            return "d"  # Years.
        return ",.2~f" if values.abs().max() >= 1 else ".3~g"

    def _number_axis(self, column: str) -> str:
        values = self.table.frame[column].astype(float)
        largest, is_whole = values.abs().max(), (values % 1 == 0).all()
        if self.number_format(column) == "d":
            years = [*range(int(values.min()), int(values.max()) + 1)]
            return call("alt.Axis", format='"d"', values=literal(years) * (len(years) < 12))
        if largest >= 1e6:
            billions = literal("replace(datum.label, 'G', 'B')") * bool(largest >= 5e8)
            return call("alt.Axis", format='"~s"', labelExpr=billions)
        return f"alt.Axis(tickCount={max(int(largest), 1)})" * bool(is_whole and largest < 10)

    def _date_axis(self, x: Field) -> str:
        """Whole months have their year in each label. Vega-Lite does well with finer dates."""
        dates = self.table.frame[x.name]
        if not (dates.dt.is_month_start | dates.dt.is_month_end).all() or dates.nunique() < 2:
            return ""
        months = (dates.max() - dates.min()).days / 30 / (3 if self.roles.facet else 8)
        shortest = {"quarter": 3, "year": 12}.get(x.period, 1)
        step = next((n for n in (1, 2, 3, 6, 12) if n >= max(months, shortest)), None)
        if step is None:
            return ""
        labels = "%Y" if step == 12 else "%Y-Q%q" if x.period == "quarter" else "%b %Y"
        ticks = f'{{"interval": "month", "step": {step}}}'
        return call("alt.Axis", format=literal(labels), tickCount=ticks)

    def _axis(self, name: str, x: Field) -> str:
        kind, options = self.roles.kind, {}
        if kind == "histogram":
            options["bin"] = '"binned"'
        if x.holds == "number" and not x.discrete:
            options["axis"] = self._number_axis(x.name)
            options["scale"] = "alt.Scale(zero=False)" * (kind != "histogram")
        elif not x.discrete:
            options["axis"] = self._date_axis(x)
        elif name == "X":
            labels = self._labels(x)
            crowded = len(labels) * max(map(len, labels)) > (24 if self.roles.facet else 80)
            thinned = "True" * (crowded and x.holds != "category")
            options["axis"] = call("alt.Axis", labelAngle=str(-45 * crowded), labelOverlap=thinned)
        in_row_order = kind in ("line", "area") and x.holds == "category" and not x.order
        if self.roles.is_ranked or in_row_order:
            options["sort"] = "None"  # The table's order.
        elif x.holds == "category" and not x.order and kind in ("bar", "stacked_bar"):
            by = literal(self.roles.value_name)
            options["sort"] = f'alt.EncodingSortField({by}, "sum", "descending")'
        return self.channel(name, x, **options)

    def _labels(self, key: Field) -> list[str]:
        return [str(value) for value in self.table.frame[key.name].unique()]

    def _color(self) -> Channels:
        roles, color = self.roles, self.roles.color
        if roles.kind == "heatmap":
            values = self.table.frame[roles.value_name]
            scale = 'scheme="viridis"'
            if values.min() < 0 < values.max():
                reach = round_step(round(float(values.abs().max()), 9), 1)
                scale = f'scheme="blueorange", domain={literal([-reach, reach])}'
            legend = f"alt.Legend(format={literal(self.number_format(roles.value_name))})"
            return {"color": self.value("Color", scale=f"alt.Scale({scale})", legend=legend)}
        if color is None:
            return {}
        count = len(self._labels(color))
        colors = COLORS[: count - 1] + (COLORS[-1:] if color.top else COLORS[count - 1 : count])
        scale = f"range={literal(colors)}"
        if not color.discrete or color.bin_width or count > len(COLORS):
            scale = 'scheme="viridis"'
        legend = "None" * (color is roles.x and roles.kind != "pie")
        return {"color": self.channel("Color", color, scale=f"alt.Scale({scale})", legend=legend)}

    def _tooltip(self) -> str:
        roles, tips = self.roles, []
        for key in roles.keys:
            if key.discrete:
                tips.append(self.channel("Tooltip", key, sort=""))
            elif key.holds == "number":
                tips.append(
                    self.channel("Tooltip", key, format=literal(self.number_format(key.name)))
                )
            else:
                dates = self.table.frame[key.name]
                period = key.period or ("day" if dates.eq(dates.dt.normalize()).all() else "second")
                tips.append(self.channel("Tooltip", key, format=literal(PERIOD_RULES[period][3])))
        if roles.x and roles.kind == "histogram":
            tips.insert(1, call("alt.Tooltip", literal(f"{roles.x.name}_end:Q"), title='"Up to"'))
        tips.append(self.value("Tooltip", format=literal(self.number_format(roles.value_name))))
        if self.table.frame.columns[-1] == "share" != roles.value_name and roles.kind == "pie":
            tips.append('alt.Tooltip("share:Q", title="Share", format=".1%")')
        return bracketed("[", tips, "]")

    def _layers(self) -> list[str]:
        chart, channels = f"alt.Chart({self.table.name})", self.position() | self._color()
        if self.table.is_summary:
            return self._summary_boxes(chart, channels)
        if self.roles.kind != "box":  # Its tooltips come by themselves.
            channels["tooltip"] = self._tooltip()
        return [f"{chart}.{self._mark()}{call('.encode', **channels)}"]

    def _mark(self) -> str:
        roles, points = self.roles, len(self.table.frame)
        name, options = {
            "line": ("line", {"point": "True" * (points <= 120)}),
            "area": ("area", {"opacity": "0.8" if roles.agg in ("", *ADDITIVE) else "0.4"}),
            "scatter": ("circle", {"size": "12" * (points > 1000)}),
            "box": ("boxplot", {"size": "28" * self._has_room}),
            "heatmap": ("rect", {}),
            "pie": ("arc", {}),
        }.get(roles.kind, ("bar", {}))
        return call(f"mark_{name}", **options)

    @property
    def _has_room(self) -> bool:
        return not (self.is_sideways or self.roles.series or self.roles.facet)

    def _summary_boxes(self, chart: str, channels: Channels) -> list[str]:
        up, size = "X" if self.is_sideways else "Y", 28 if self._has_room else 14
        tips = [key.name for key in self.roles.keys] + ["count", "min", "25%", "50%", "75%", "max"]
        parts = {"rule()": ("min", "max"), f"bar(size={size})": ("25%", "75%")}
        layers = []
        for mark, (low, high) in parts.items():
            span = {up.lower(): self.value(up, low, scale="alt.Scale(zero=False)")}
            span |= {f"{up.lower()}2": literal(f"{high}:Q"), "tooltip": literal(tips)}
            layers.append(f"{chart}.mark_{mark}{call('.encode', **channels | span)}")
        median = {name: code for name, code in channels.items() if name != "color"}
        median[up.lower()] = self.value(up, "50%")
        return [
            *layers,
            f'{chart}.mark_tick(size={size}, color="white"){call(".encode", **median)}',
        ]

    def _size(self) -> dict[str, int]:
        roles = self.roles
        width, height = (200, 160) if roles.facet else (560, 300)
        if roles.kind == "pie":
            return {"width": height, "height": height}
        rows = roles.row or (roles.x if self.is_sideways else None)
        if rows:
            each = (
                len(self._labels(roles.series))
                if roles.series and roles.kind != "stacked_bar"
                else 1
            )
            height = max(height // 2, min(len(self._labels(rows)) * max(24, 12 * each), 900))
        elif self.is_sideways:
            height //= 3
        return {"width": width, "height": height}
