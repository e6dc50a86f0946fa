"""Learning and testing a decision tree (module C)."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from platestream_classify.attributes import NAMES, attributes, on_grid
from platestream_classify.tree import ROOT, Leaf, Question, Tree
from platestream_shared.alphabet import GLYPH_CLASSES
from platestream_shared.arrays import Floats, Pixels
from platestream_training.classic.database import GlyphDatabase
from platestream_training.classic.tree_editing import Nodes, leaf, prune, renumbered

GRID = (16, 12)
NODES = 1201
OVERGROWTH = 3
SITE_WEIGHT = 10
"""In a leaf, one of a site's glyphs counts as this many of the general ones."""


def attribute_table(glyphs: Pixels, grid: tuple[int, int]) -> Floats:
    return np.concatenate(
        [attributes(on_grid(part, grid)) for part in np.array_split(glyphs, 1 + len(glyphs) // 500)]
    )


def _grown(values: Floats, labels: NDArray[np.str_], leaves: int, first: int) -> Nodes:
    """A tree by information gain, numbered from `first`."""
    learner = DecisionTreeClassifier(
        criterion="entropy",
        max_leaf_nodes=max(2, leaves),
        min_samples_leaf=3,
        max_depth=40,
        random_state=0,
    )
    found = learner.fit(values, labels).tree_
    nodes: Nodes = {}
    for index in range(found.node_count):
        if found.children_left[index] < 0:
            counts = np.rint(found.value[index, 0] * found.n_node_samples[index]).astype(int)
            nodes[first + index] = leaf(
                +Counter(dict(zip(learner.classes_.tolist(), counts.tolist(), strict=True)))
            )
        else:
            nodes[first + index] = Question(
                attribute=NAMES[found.feature[index]],
                # Half-way between two values may be a third; a hair above, rounding cannot matter.
                at_most=round(float(found.threshold[index]) + 6e-6, 5),
                yes=first + int(found.children_left[index]),
                no=first + int(found.children_right[index]),
            )
    return nodes


def learn_tree(database: GlyphDatabase, nodes: int = NODES, grid: tuple[int, int] = GRID) -> Tree:
    values = attribute_table(database.glyphs, grid)
    grown = _grown(values, database.labels, OVERGROWTH * nodes // 2, ROOT)
    return renumbered(prune(Tree(grid=grid, nodes=grown), nodes))


def adapt_tree(tree: Tree, database: GlyphDatabase) -> Tree:
    """Count a site's glyphs into the leaves, and split those where its classes mix."""
    values = attribute_table(database.glyphs, tree.grid)
    reached = tree.leaves(values)
    nodes = dict(tree.nodes)
    for position, (number, old) in enumerate(tree.nodes.items()):
        here = reached == position
        if not here.any():
            continue
        assert isinstance(old, Leaf)
        first = max(nodes) + 1
        branch = _grown(values[here], database.labels[here], min(6, int(here.sum()) // 10), first)
        for key, node in branch.items():
            if isinstance(node, Leaf):
                share = sum(node.counts.values()) / here.sum()
                general = Counter({label: round(n * share) for label, n in old.counts.items()})
                node = leaf(general + Counter({c: SITE_WEIGHT * n for c, n in node.counts.items()}))
            nodes[number if key == first else key] = node
    return renumbered(Tree(grid=tree.grid, nodes=nodes))


def tree_answers(tree: Tree, glyphs: Pixels) -> NDArray[np.str_]:
    best = tree.probabilities(attribute_table(glyphs, tree.grid)).argmax(1)
    answers: NDArray[np.str_] = np.array(list(GLYPH_CLASSES))[best]
    return answers
