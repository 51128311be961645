"""From a recipe to a cell of plain pandas and Altair, and what the chart shows.

`source` finds the columns, `roles` decides what each is for, `prepare` writes and runs the pandas
part, `insights` reads the result and `drawing` writes the Altair part. `plan` calls them in turn.
`choices` and `claims` keep a cell true when it runs on newer data.
"""
