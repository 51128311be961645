"""Files of Stata, SPSS and SAS, which have labels for their columns and for their codes."""

from .code import FRAME, PATH, Code, call, literal
from .sources import Source
from .table import Table
from .wording import listed, quoted

_NAMED_LABELS = 25


def inspect_labelled(source: Source) -> Table:
    import pyreadstat

    options: dict[str, object] = {"dates_as_pandas_datetime": True}
    # SAS keeps the labels of its codes in a file of their own.
    catalogs = (source.path.with_name(f"{stem}.sas7bcat") for stem in (source.path.stem, "formats"))
    if source.kind == "sas7bdat" and (
        catalog := next(filter(type(source.path).exists, catalogs), None)
    ):
        options["catalog_file"] = str(catalog)
    frame, meta = getattr(pyreadstat, f"read_{source.kind}")(str(source.path), **options)
    table = Table(source, "", imports=["import pyreadstat"], row_count=len(frame))
    table.values = {name: [] for name in frame}
    reading = call(f"pyreadstat.read_{source.kind}", Code(PATH), **options)
    table.before = [f"{FRAME}, _meta = {reading}"]
    codes = {} if "catalog_file" in options else meta.variable_value_labels
    whole = [name for name in codes if frame[name].dropna().isin(list(codes[name])).all()]
    if whole:
        table.facts.append("labels in place of codes")
        table.before += [
            f"for _name in {literal(whole)}:",
            "    _labels = _meta.variable_value_labels[_name]",
            f'    _codes = {FRAME}[_name].astype("category")',
            f'    {FRAME}[_name] = _codes.map(lambda code: _labels.get(code, code), "ignore")',
        ]
    if labels := {name: text for name, text in meta.column_names_to_labels.items() if text}:
        table.before.append(f'{FRAME}.attrs["labels"] = _meta.column_names_to_labels')
        table.notes.append(f"The columns' labels, which attrs has in full: {_some(labels)}.")
    for name in (name for name in codes if name not in whole):
        table.notes.append(
            f"{quoted(name)} stays as numbers, since only some have labels: {_some(codes[name])}."
        )
    if source.kind == "sav":
        about = pyreadstat.read_sav(str(source.path), metadataonly=True, user_missing=True)[1]
        if names := listed(about.missing_ranges):
            table.notes.append(
                f"The file declares some codes of {names} missing. To see them, pass "
                "user_missing=True."
            )
    return table


def _some(labels: dict[object, str]) -> str:
    pairs = [f"{quoted(str(key))} is {quoted(text, 80)}" for key, text in labels.items()]
    return ", ".join(pairs[:_NAMED_LABELS]) + ", and more" * (len(pairs) > _NAMED_LABELS)
