"""R's variables, attached packages and options.

R copies a value before it changes one that is shared, so holding on to the old values is enough.
"""

from typing import Any

from ...features.r import embedded
from .keeper import Keeper

_SAVE = """function() {
  home <- globalenv()
  active <- vapply(names(home), bindingIsActive, TRUE, home)
  list(
    values = mget(sort(names(home)[!active], method = "radix"), home),
    attached = search(),
    options = options()
  )
}"""
# A package that was loaded since needs the options that it has added.
_IS_SAME = """function(old, new) {
  identical(old$values, new$values, num.eq = FALSE, ignore.srcref = FALSE) &&
    identical(old$attached, new$attached) &&
    identical(old$options, new$options[names(old$options)])
}"""
_RESTORE = """function(old, new) {
  if (is.null(old)) old <- list(values = list(), attached = paste0("package:", c(
    "base", getOption("defaultPackages"))))
  rm(list = names(new$values), envir = globalenv())
  list2env(old$values, globalenv())
  for (name in setdiff(new$attached, c(old$attached, ".GlobalEnv", "Autoloads", "package:tools")))
    suppressWarnings(detach(name, character.only = TRUE, force = TRUE))
  for (name in rev(grep("^package:", setdiff(old$attached, search()), value = TRUE)))
    suppressMessages(library(sub("package:", "", name), character.only = TRUE))
  if (length(old$options)) options(old$options[!mapply(
    identical, old$options, new$options[names(old$options)])])
  NULL
}"""


class RState(Keeper):
    """The state is None until R has started."""

    def save(self, value: Any) -> Any:
        return embedded.r_function(_SAVE)() if embedded.is_started() else None

    def is_same(self, value: Any, state: Any) -> bool:
        now = self.save(value)
        if state is None:
            return now is None or not len(now[0])
        return bool(embedded.r_function(_IS_SAME)(state, now)[0])

    def restore(self, value: Any, state: Any) -> None:
        null = embedded.r_function("function() NULL")()
        embedded.r_function(_RESTORE)(null if state is None else state, self.save(value))
