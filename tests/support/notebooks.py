"""Random notebooks with mutation and aliasing, and what they give when they are really run."""

import contextlib
import io
import random
import re

import numpy as np

IMPORTS = "import copy, random\nimport numpy as np\nimport pandas as pd"

# A letter stands for a variable that exists: L a list, D a dict of lists, A an array, F a frame,
# N a number, G a function of no arguments, M one that changes a list, I an iterator, O an object.
# With a star it is one to bind, which may exist or not. # is a number that is new each time.
TEMPLATES = [
    *("L* = [#, #]", "L* = L", "L* = L + L", "L* = list(L)", "L* = L[:]", "L* = sorted(L)"),
    *("L* = [x + N for x in L]", "L* = D['k']", "L* = copy.deepcopy(L)", "L* = M(L)"),
    *("L.append(#)", "L.append(N)", "L += [#]", "L[0] += #", "L.extend([#, N])", "M(L);"),
    *("for each in (L, L):\n    each.append(#)", "if N % 2:\n    L* = [#]\nelse:\n    L.append(#)"),
    *("D* = {'k': L}", "D* = {'k': [#]}", "D* = D", "D* = dict(D)", "D['k'].append(#)"),
    *("D['k#'] = L", "for each in D.values():\n    each.append(#)"),
    *("A* = np.arange(6) + #", "A* = A", "A* = A[::-1]", "A* = A * 2 + A", "A* = A.copy()"),
    *("A* = A.reshape(6)", "A[1] += #", "A += N", "np.add(A, #, out=A);", "A[:3] = A[:3] + #"),
    *("F* = pd.DataFrame({'x': [#, #, #]})", "F* = F", "F* = F.copy()", "F* = F.query('x > 0')"),
    *("F* = F.assign(y#=N)", "F['c#'] = F.x + N", "F.loc[0, 'x'] += #"),
    "F.rename(index={2: #}, inplace=True)",
    *("N* = #", "N* = N + N", "N += #", "N* = sum(L)", "N* = int(A.sum())", "N* = int(F.x.sum())"),
    *("N* = G()", "N* = next(I)", "N* = O.total()", "N* = random.randrange(10**6)"),
    *("random.seed(#)", "try:\n    N = 1 // (N % 2)\nexcept ZeroDivisionError:\n    pass"),
    *("def G*():\n    return N + sum(L)", "G* = lambda: N * #"),
    *("def M*(x):\n    x.append(#)\n    return x", "def M*(x):\n    return x + [N]"),
    "I* = iter(range(#, 10**6))",
    "class Box#:\n    def __init__(self, x):\n        self.x = x\n"
    "    def put(self, n):\n        self.x.append(n)\n"
    "    def total(self):\n        return sum(self.x)\nO* = Box@(L)",
    "O.put(#)",
    *("print(L)", "len(L)", "F.head()", "F.describe()", "A.mean()", "print(D, N)", "sorted(L)"),
    *("F.x.value_counts()", "print(A.shape, max(L))"),
]


def code_cells(sources):
    return [
        {"id": f"c{n}", "cell_type": "code", "source": source, "metadata": {}}
        for n, source in enumerate(sources)
    ]


def random_notebook(seed, length=30):
    chance = random.Random(seed)
    made = {kind: [] for kind in "LDAFNGMIO"}
    sources = [IMPORTS, "random.seed(0)"]
    while len(sources) < length - 1:
        lines = (_filled(chance, made) for _ in range(chance.choice([1, 1, 2])))
        sources.append("\n".join(lines))
    values = [name for kind in "LDAFN" for name in made[kind]]
    shown = [f"{name}.to_dict()" if name[0] == "f" else name for name in chance.sample(values, 2)]
    return code_cells([*sources, f"print({', '.join(shown)})"])


def _filled(chance, made):
    slot = re.compile(r"\b([LDAFNGMIO])\b(\*?)")
    while True:
        template = chance.choice(TEMPLATES)
        if all(made[kind] for kind, star in slot.findall(template) if not star) and (
            made["L"] or not template.startswith("if")
        ):
            break
    bound = []

    def name(match):
        kind, star = match.groups()
        if not star or template.startswith("if"):
            return chance.choice(made[kind])
        bound.append((kind, f"{kind.lower()}{chance.randrange(4)}"))
        return bound[-1][1]

    source = re.sub("#", lambda _: str(chance.randrange(3, 10**4)), slot.sub(name, template))
    for kind, new in bound:
        if new not in made[kind]:
            made[kind].append(new)
    return source.replace("Box@", "".join(re.findall(r"class (Box\d+)", source)))


def final_output(cells):
    """What the last cell prints, or None if any cell fails."""
    variables = {}
    random.seed(-1)
    np.random.seed(1)
    try:
        for cell in cells:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(cell["source"], variables)
    except Exception:
        return None
    return printed.getvalue()


def cells_needed(cells):
    """Leaves out cells, and runs the rest, until no more can go. It knows nothing of the graph."""
    wanted, before = final_output(cells), None
    while before != len(cells):
        before = len(cells)
        for position in reversed(range(len(cells) - 1)):
            fewer = cells[:position] + cells[position + 1 :]
            if final_output(fewer) == wanted:
                cells = fewer
    return cells
