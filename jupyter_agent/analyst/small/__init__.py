"""Help for small models. It is all in the prompt and the checks: the model chooses what to compute.

`protocol` writes the conversation as such a model reads best, and `supervisor` repairs its code
and makes the answer from the outputs. A model of unknown size gets none of this.
"""
