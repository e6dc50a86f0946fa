"""A decision tree as text, and as SVG."""

from collections.abc import Iterator
from html import escape

from platestream_classify.tree import ROOT, Leaf, Question, Tree
from platestream_training.classic.tree_editing import counts_below, leaf

ROW, INDENT = 26, 28


def _rows(tree: Tree, start: int, depth: int) -> Iterator[tuple[int, str, bool]]:
    """Each node's level, its words, and whether it is a question that is followed."""
    counts = counts_below(tree.nodes)
    waiting = [(start, 0, "")]
    while waiting:
        number, level, branch = waiting.pop()
        node = tree.nodes[number]
        if isinstance(node, Question) and level < depth:
            yield level, f"{branch}[{number}] {node.attribute} <= {node.at_most:g}", True
            waiting += [(node.no, level + 1, "no: "), (node.yes, level + 1, "yes: ")]
            continue
        answer = leaf(counts[number]).answer
        total = counts[number].total()
        more = "" if isinstance(node, Leaf) else " ..."
        yield (
            level,
            f"{branch}[{number}] {answer} ({counts[number][answer]} of {total}){more}",
            False,
        )


def as_text(tree: Tree, depth: int, start: int = ROOT) -> str:
    return "".join(f"{'  ' * level}{words}\n" for level, words, _ in _rows(tree, start, depth))


def as_svg(tree: Tree, depth: int, start: int = ROOT) -> str:
    shapes, parents, widest, y = [], {}, 0, 0
    for index, (level, words, asks) in enumerate(_rows(tree, start, depth)):
        x = 8 + level * INDENT
        y = 8 + index * ROW
        width = 8 * len(words) + 16
        parents[level], widest = y, max(widest, x + width)
        if level:
            line = f"M{x - INDENT + 10} {parents[level - 1] + 20}V{y + 10}H{x}"
            shapes.append(f'<path d="{line}" fill="none" stroke="#94a3b8"/>')
        fill = "#dbeafe" if asks else "#dcfce7"
        shapes.append(f'<rect x="{x}" y="{y}" width="{width}" height="20" rx="4" fill="{fill}"/>')
        shapes.append(f'<text x="{x + 6}" y="{y + 14}">{escape(words)}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{widest + 8}" height="{y + ROW}" '
        f'font-family="monospace" font-size="13" style="background:white">\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )
