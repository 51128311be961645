"""GeoJSON, GeoPackage and shapefiles."""

import warnings

from .sources import Source, choose, needing
from .table import Table
from .wording import listed, quoted


def inspect_map(source: Source, wanted: str) -> Table:
    with needing("geo", source.name):
        import geopandas
        import pyogrio

    with warnings.catch_warnings(action="ignore"):  # Of the file's name.
        layers = [name for name, _ in pyogrio.list_layers(source.path)]
        names = [choose(wanted, layers, "layer", source.name)] if wanted else layers
        infos = {n: pyogrio.read_info(source.path, n, force_feature_count=True) for n in names}
    layer = max(infos, key=lambda name: infos[name]["features"])
    table = Table(source, "gpd.read_file", {"layer": layer} if layers[1:] else {})
    table.imports, table.row_count = ["import geopandas as gpd"], infos[layer]["features"]
    table.values = {name: [] for name in infos[layer]["fields"]}
    if crs := geopandas.GeoSeries(crs=infos[layer]["crs"]).crs:
        code = ":".join(crs.to_authority() or ["its own"])
        advice = ", so use to_crs before you measure distances or areas" * crs.is_geographic
        unit = quoted(crs.axis_info[0].unit_name)
        table.notes.append(f"The CRS is {code} ({quoted(crs.name)}). Its unit is {unit}{advice}.")
    else:
        table.notes.append("The file states no CRS, so the unit of its coordinates is unknown.")
    if len(layers) > 1 and not wanted:
        others = listed((name for name in layers if name != layer), 12)
        table.notes.append(
            f"Read the longest layer, {quoted(layer)}. Others, for --sheet: {others}."
        )
    return table
