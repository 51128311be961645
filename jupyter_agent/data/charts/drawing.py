"""The Altair half of a chart's cell."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...code.writing import bracketed, call, literal
from .code import if_else
from .fields import PERIOD_RULES, Field, capitalised, round_step
from .labels import UNNAMED, are_years, date_axis, number_axis, number_format, value_label
from .roles import Roles
from .table import Table

#: Okabe and Ito's colours, which colour-blind readers can tell apart. Grey stands in for black.
COLORS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#F0E442", "#999999"]
PANELS_ACROSS = 3
#: How many characters fit side by side, in a chart and in one of its panels.
CHARACTERS_ACROSS, CHARACTERS_ACROSS_PANEL = 80, 24
MAX_LABELLED_ROWS = 40
MAX_LISTED_ORDER = 12

Channels = dict[str, str]


@dataclass
class Drawing:
    roles: Roles
    table: Table

    def code(self, title: str, layers: list[str], *, is_live: bool) -> str:
        """`title` is code, and `layers` are drawn over the chart.

        Code that `is_live` is for the cell, where it works its notes out from the data.
        """
        layers = [*self._layers(), *layers]
        chart = layers[0] if len(layers) == 1 else call("alt.layer", *layers)
        heading = call("alt.Title", title, subtitle=self._subtitle(is_live), anchor='"start"')
        size = {name: literal(length) for name, length in self._size().items()}
        if not (facet := self.roles.facet):
            return chart + call(".properties", title=heading, **size)
        panels = call(".facet", self.channel("Facet", facet), columns=str(PANELS_ACROSS))
        return chart + call(".properties", **size) + panels + call(".properties", title=heading)

    def _subtitle(self, is_live: bool) -> str:
        notes = [code if is_live else literal(text) for text, code in self.table.notes.items()]
        cautions = [
            (one.text_code, one.condition) if is_live else (literal(one.text), str(one.applies))
            for one in self.table.cautions
        ]
        if len(cautions) == 1 and not notes:
            return if_else(*cautions[0], '""')
        notes += (
            f"*{if_else(f'[{text}]', condition, '[]', bare=False)}" for text, condition in cautions
        )
        return bracketed("[", notes, "]") if notes[1:] else "".join(notes)

    @property
    def has_value_labels(self) -> bool:
        """Bars have them where there is room. A stack's would stand on its parts."""
        roles, values = self.roles, self.table.frame.get(self.roles.value_name)
        if roles.kind != "bar" or roles.facet or values is None:
            return False
        if self.is_sideways:
            return len(values) <= MAX_LABELLED_ROWS
        return len(values) * (value_label(values)[1] + 1) <= 1.25 * CHARACTERS_ACROSS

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
        options = {}
        # Bars and areas are read by their length, so only they must start from zero.
        if roles.kind in ("scatter", "box", "line"):
            options["scale"] = "alt.Scale(zero=False)"
        if self.has_value_labels and (self._values < 0).any():
            # Or the label of the longest negative bar would stand on the axis.
            options["scale"] = f"alt.Scale(padding={44 if self.is_sideways else 16})"
        if roles.kind == "area" and not roles.stacks and not as_layer:
            options["stack"] = "None"
        return channels | {up.lower(): self.value(up, **options)}

    def channel(self, name: str, key: Field, **options: str) -> str:
        is_plain = key.holds == "category" and not key.order
        kind = "N" if is_plain or key.top or name == "Color" else "O"
        if not key.discrete:
            kind = "T" if key.holds == "date" else "Q"
        order = self._order(key)
        options = {"sort": literal(order) if order else "", **options}
        title = capitalised(key.period) + key.remark if key.period else ""
        shorthand = literal(f"{key.name}:{kind}")
        is_unnamed = key.words in UNNAMED and name != "Tooltip"
        title = "None" if is_unnamed else literal(title or key.title)
        return call(f"alt.{name}", shorthand, title=title, **options)

    def _order(self, key: Field) -> list[Any]:
        present = self.table.frame[key.name].unique().tolist() if key.discrete else []
        order = [value for value in key.order if value in present]
        if len(key.order) <= MAX_LISTED_ORDER:  # Such as the months that newer data will bring.
            order = list(key.order)
        if key.top or (self.roles.kind == "pie" and self.roles.is_ranked and key is self.roles.x):
            order = sorted(present, key=lambda value: value == key.other)
        # Vega-Lite pastes these into an expression, where some characters can't stand.
        return order if all(str(value).isprintable() for value in order) else []

    def value(self, name: str, column: str = "", **options: str) -> str:
        shorthand = literal(f"{column or self.roles.value_name}:Q")
        if name in ("X", "Y"):
            options["axis"] = number_axis(self._values)
        return call(f"alt.{name}", shorthand, title=literal(self.roles.value_title), **options)

    @property
    def _values(self) -> "pd.Series[float]":
        column = "max" if self.table.is_summary else self.roles.value_name
        return self.table.frame[column].astype(float)

    def _key_format(self, key: Field) -> str:
        values = self.table.frame[key.name].astype(float)
        return literal("d" if are_years(values) else number_format(values))

    def _axis(self, name: str, x: Field) -> str:
        kind, options = self.roles.kind, {}
        if kind == "histogram":
            options["bin"] = '"binned"'
        values = self.table.frame[x.name]
        if x.holds == "number" and not x.discrete:
            options["axis"] = number_axis(values.astype(float), may_be_years=True)
            if kind != "histogram":
                options["scale"] = "alt.Scale(zero=False, nice=False)"
        elif not x.discrete:
            options["axis"] = date_axis(values, x.period, 3 if self.roles.facet else 8)
        elif name == "X":
            labels = self._labels(x)
            room = CHARACTERS_ACROSS_PANEL if self.roles.facet else CHARACTERS_ACROSS
            crowded = len(labels) * max(map(len, labels)) > room
            options["axis"] = call(
                "alt.Axis",
                labelAngle="-45" if crowded else "0",
                labelOverlap="True" if crowded and x.holds != "category" and not x.top else "",
                format=self._key_format(x) if x.bin_width else "",
            )
        in_row_order = kind in ("line", "area") and x.holds == "category" and not x.order
        if self.roles.is_ranked or in_row_order:
            options["sort"] = "None"  # The table's order.
        elif x.holds == "category" and not x.order and kind in ("bar", "stacked_bar"):
            by = literal(self.roles.value_name)
            # Vega-Lite can't sort a chart that has layers by a sum.
            size = "max" if kind == "bar" else "sum"
            options["sort"] = f'alt.EncodingSortField({by}, "{size}", "descending")'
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
                sizes = f"{self.table.name}[{literal(roles.value_name)}].abs()"
                largest = (
                    f"{sizes}.clip(lower={literal(reach)}).max()"  # Newer data may go further.
                )
                domain = f"[side * {largest} for side in (-1, 1)]"
                scale = f'scheme="blueorange", domain={domain}'
            legend = f"alt.Legend(format={literal(number_format(values))})"
            return {"color": self.value("Color", scale=f"alt.Scale({scale})", legend=legend)}
        if color is None:
            return {}
        count = len(self._labels(color))
        # All of them, or a new category would get a colour that another has.
        colors = COLORS[: min(color.top, len(COLORS) - 1)] + COLORS[-1:] if color.other else COLORS
        scale = f"range={literal(colors)}"
        if not color.discrete or color.bin_width or count > len(COLORS):
            scale = 'scheme="viridis"'
        legend = ""
        if color is roles.x and roles.kind != "pie":
            legend = "None"
        elif color.holds == "number" and (color.bin_width or not color.discrete):
            legend = f"alt.Legend(format={self._key_format(color)})"
        return {"color": self.channel("Color", color, scale=f"alt.Scale({scale})", legend=legend)}

    def _tooltip(self) -> str:
        roles, tips = self.roles, []
        for key in roles.keys:
            if key.discrete:
                tips.append(self.channel("Tooltip", key, sort=""))
            elif key.holds == "number":
                tips.append(self.channel("Tooltip", key, format=self._key_format(key)))
            else:
                dates = self.table.frame[key.name]
                period = key.period or ("day" if dates.eq(dates.dt.normalize()).all() else "second")
                tips.append(self.channel("Tooltip", key, format=literal(PERIOD_RULES[period][3])))
        if roles.x and roles.x.is_clipped:
            shorthand = literal(f"{roles.x.name}_range:N")
            tips[0] = call("alt.Tooltip", shorthand, title=literal(roles.x.title))
        elif roles.x and roles.kind == "histogram":
            shorthand, spelling = literal(f"{roles.x.name}_end:Q"), self._key_format(roles.x)
            tips.insert(1, call("alt.Tooltip", shorthand, title='"Up to"', format=spelling))
        tips.append(self.value("Tooltip", format=literal(number_format(self._values))))
        if self.table.flag and roles.kind != "histogram":
            tips.append(f'alt.Tooltip("{self.table.flag}:N", title="Incomplete")')
        if self.table.frame.columns[-1] == "share" != roles.value_name and roles.kind == "pie":
            tips.append('alt.Tooltip("share:Q", title="Share", format=".1%")')
        return bracketed("[", tips, "]")

    def _layers(self) -> list[str]:
        chart, channels = f"alt.Chart({self.table.name})", self.position() | self._color()
        if self.table.is_summary:
            return self._summary_boxes(chart, channels)
        if self.roles.kind != "box":  # Its tooltips come by themselves.
            channels["tooltip"] = self._tooltip()
        flag, marks = self.table.flag, [self._mark()]
        if flag and self.roles.kind in ("line", "area"):
            # All of it is drawn faintly, and the complete periods are drawn again over that.
            marks = [self._mark(is_faint=True), f'{marks[0]}.transform_filter("!datum.{flag}")']
        elif flag:
            channels["fillOpacity"] = (
                f'alt.condition("datum.{flag}", alt.value(0.35), alt.value(1))'
            )
        if self.has_value_labels:
            looks = {
                name: channels.pop(name) for name in ("color", "fillOpacity") if name in channels
            }
            marks = [marks[0] + (call(".encode", **looks) if looks else ""), self._value_labels()]
        if len(marks) > 1:
            parts = (f"alt.Chart().{mark}" for mark in marks)
            return [call("alt.layer", *parts, data=self.table.name) + call(".encode", **channels)]
        return [f"{chart}.{marks[0]}{call('.encode', **channels)}"]

    def _mark(self, *, is_faint: bool = False) -> str:
        roles, points = self.roles, len(self.table.frame)
        if is_faint and roles.kind == "line":
            rings = '{"filled": False}' if points <= 120 else ""
            return call("mark_line", strokeDash="[3, 4]", point=rings)
        if is_faint:
            return "mark_area(opacity=0.25)"
        name, options = {
            "line": ("line", {"point": "True" if points <= 120 else ""}),
            "area": ("area", {"opacity": "0.8" if roles.stacks else "0.4"}),
            "scatter": ("circle", {"size": "12" if points > 1000 else ""}),
            "box": ("boxplot", {"size": "28" if self._has_room else ""}),
            "heatmap": ("rect", {}),
            "pie": ("arc", {}),
        }.get(roles.kind, ("bar", {}))
        return call(f"mark_{name}", **options)

    def _value_labels(self) -> str:
        """Each stands at the end of its bar, which for a negative value is on the other side."""
        places: dict[str, tuple[int | str, int | str]]
        if self.is_sideways:
            places = {"align": ("left", "right"), "dx": (4, -4)}
        else:
            places = {"dy": (-7, 9)}
        options = {}
        for name, (usual, negative) in places.items():
            options[name] = literal(usual)
            if (self._values < 0).any():
                choice = f"datum['{self.roles.value_name}'] < 0 ? {negative!r} : {usual!r}"
                options[name] = f"alt.expr({literal(choice)})"
        return call("mark_text", **options) + call(".encode", text=value_label(self._values)[0])

    @property
    def _has_room(self) -> bool:
        return not (self.is_sideways or self.roles.series or self.roles.facet)

    def _summary_boxes(self, chart: str, channels: Channels) -> list[str]:
        up, size = "X" if self.is_sideways else "Y", 28 if self._has_room else 14
        spelling = literal(number_format(self._values))
        tips = [literal(key.name) for key in self.roles.keys]
        for name in ("count", "min", "25%", "50%", "75%", "max"):
            tips.append(f'alt.Tooltip("{name}:Q", format={spelling})')
        parts = {"rule()": ("min", "max"), f"bar(size={size})": ("25%", "75%")}
        layers = []
        for mark, (low, high) in parts.items():
            span = {up.lower(): self.value(up, low, scale="alt.Scale(zero=False)")}
            span |= {f"{up.lower()}2": literal(f"{high}:Q"), "tooltip": bracketed("[", tips, "]")}
            layers.append(f"{chart}.mark_{mark}{call('.encode', **channels | span)}")
        median = {name: code for name, code in channels.items() if name != "color"}
        median[up.lower()] = self.value(up, "50%")
        return [
            *layers,
            f'{chart}.mark_tick(size={size}, color="white"){call(".encode", **median)}',
        ]

    def _size(self) -> dict[str, int | str]:
        roles = self.roles
        height = 160 if roles.facet else 300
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
        return {"width": 200 if roles.facet else "container", "height": height}
