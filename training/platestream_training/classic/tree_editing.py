"""Pruning and editing a decision tree (module C). Every change gives a new, checked tree."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator

from platestream_classify.tree import ROOT, Leaf, Question, Tree
from platestream_shared.errors import SetupError, explained

Nodes = dict[int, Question | Leaf]


def walk(nodes: Nodes, start: int = ROOT, depth: int = 0) -> Iterator[tuple[int, int]]:
    """Each node from `start` down with its depth, parents first."""
    yield start, depth
    if isinstance(node := nodes[start], Question):
        yield from walk(nodes, node.yes, depth + 1)
        yield from walk(nodes, node.no, depth + 1)


def counts_below(nodes: Nodes) -> dict[int, Counter[str]]:
    counts: dict[int, Counter[str]] = {}
    for number, _ in reversed(list(walk(nodes))):
        node = nodes[number]
        counts[number] = (
            Counter(node.counts) if isinstance(node, Leaf) else counts[node.yes] + counts[node.no]
        )
    return counts


def leaf(counts: Counter[str]) -> Leaf:
    return Leaf(counts=dict(counts.most_common()))


def _information(counts: Counter[str]) -> float:
    total = counts.total()
    return -sum(count * math.log2(count / total) for count in counts.values())


def prune(tree: Tree, most_nodes: int) -> Tree:
    """Take back, one by one, the lowest question that gains the least information."""
    nodes = dict(tree.nodes)
    counts = counts_below(tree.nodes)
    questions = {number: node for number, node in nodes.items() if isinstance(node, Question)}
    parents = {child: number for number, q in questions.items() for child in (q.yes, q.no)}
    twigs: list[tuple[float, int]] = []

    def offer(number: int) -> None:
        children = questions[number].yes, questions[number].no
        if all(isinstance(nodes[child], Leaf) for child in children):
            gain = _information(counts[number]) - sum(_information(counts[c]) for c in children)
            heapq.heappush(twigs, (gain, number))

    for number in questions:
        offer(number)
    while twigs and len(nodes) > most_nodes:
        _, number = heapq.heappop(twigs)
        del nodes[questions[number].yes], nodes[questions[number].no]
        nodes[number] = leaf(counts[number])
        if number != ROOT:
            offer(parents[number])
    return Tree(grid=tree.grid, nodes=nodes)


def renumbered(tree: Tree) -> Tree:
    new = {number: index for index, (number, _) in enumerate(walk(tree.nodes))}
    nodes: Nodes = {}
    for number, index in new.items():
        node = tree.nodes[number]
        if isinstance(node, Question):
            node = node.model_copy(update={"yes": new[node.yes], "no": new[node.no]})
        nodes[index] = node
    return Tree(grid=tree.grid, nodes=nodes)


def make_leaf(tree: Tree, number: int, answer: str) -> Tree:
    """Replace a node, and all below it, by one answer."""
    _node(tree, number)
    gone = {below for below, _ in walk(tree.nodes, number)} - {number}
    nodes = {n: node for n, node in tree.nodes.items() if n not in gone}
    nodes[number] = Leaf(counts={answer: counts_below(tree.nodes)[number].total()})
    with explained("the edit is refused"):
        return Tree(grid=tree.grid, nodes=nodes)


def ask(tree: Tree, number: int, **changes: str | float | int) -> Tree:
    """Change a node's question or branches. A leaf becomes a question over two copies of itself."""
    node = _node(tree, number)
    nodes = dict(tree.nodes)
    if isinstance(node, Leaf):
        yes = max(nodes) + 1
        nodes[yes] = nodes[yes + 1] = node
        before = {"yes": yes, "no": yes + 1}
    else:
        before = node.model_dump()
    with explained("the edit is refused"):
        nodes[number] = Question.model_validate(before | changes)
        return Tree(grid=tree.grid, nodes=nodes)


def _node(tree: Tree, number: int) -> Question | Leaf:
    if number not in tree.nodes:
        raise SetupError(f"there is no node {number}")
    return tree.nodes[number]
