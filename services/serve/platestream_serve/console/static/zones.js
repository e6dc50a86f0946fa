// Draws zones and masks over a camera's picture, into the form's fields of the same names.
// Points are shares of the picture's width and height.
const STEP = 0.01;
const MIN_CORNERS = 3;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const NEW_OUTLINES = {
  zones: [[0.2, 0.3], [0.8, 0.3], [0.8, 0.9], [0.2, 0.9]],
  masks: [[0.05, 0.05], [0.35, 0.05], [0.35, 0.25], [0.05, 0.25]],
};
const NAMES = { zones: "zone", masks: "mask" };

const form = document.getElementById("definition");
const editor = document.getElementById("editor");
const tools = document.getElementById("tools");
const forTheFile = document.getElementById("for-the-file"); // only for a camera of the site file
const drawing = editor.querySelector("svg");
const handles = editor.appendChild(document.createElement("div"));
const outlines = { zones: [], masks: [] };
let chosen = null; // { kind, outline, index }
let dragging = false;

const clamp = (share) => Math.min(1, Math.max(0, Number(share.toFixed(3))));

function handle([x, y], className, label, text = "") {
  const button = Object.assign(document.createElement("button"), { type: "button", className, ariaLabel: label, textContent: text });
  Object.assign(button.style, { left: `${100 * x}%`, top: `${100 * y}%` });
  return handles.appendChild(button);
}

function drawOutline(kind, outline, number) {
  const polygon = drawing.appendChild(document.createElementNS(drawing.namespaceURI, "polygon"));
  polygon.setAttribute("class", NAMES[kind]);
  polygon.setAttribute("points", outline.join(" "));
  outline.forEach((point, index) => {
    const name = `corner ${index + 1} of ${NAMES[kind]} ${number + 1}`;
    const corner = handle(point, `corner ${NAMES[kind]}`, `Move ${name}`);
    corner.classList.toggle("chosen", chosen?.outline === outline && chosen.index === index);
    corner.onpointerdown = (event) => startDrag(event, { kind, outline, index });
    corner.onfocus = () => choose({ kind, outline, index }, corner);

    const next = outline[(index + 1) % outline.length];
    const middle = point.map((share, axis) => clamp((share + next[axis]) / 2));
    const insert = () => (outline.splice(index + 1, 0, middle), { kind, outline, index: index + 1 });
    const adder = handle(middle, "adder", `Add a corner after ${name}`, "+");
    adder.onpointerdown = (event) => startDrag(event, insert());
    adder.onclick = (event) => event.detail === 0 && change(insert()); // by keyboard
  });
}

function draw() {
  drawing.replaceChildren();
  handles.replaceChildren();
  for (const kind in outlines) outlines[kind].forEach((outline, number) => drawOutline(kind, outline, number));
  const lines = Object.keys(outlines).map((kind) => `${kind}: ${JSON.stringify(outlines[kind]).replaceAll(",", ", ")}`);
  if (forTheFile) forTheFile.textContent = lines.map((line) => `    ${line}`).join("\n");
}

function choose(corner, element) {
  chosen = corner;
  handles.querySelector(".chosen")?.classList.remove("chosen");
  element?.classList.add("chosen");
  tools.querySelector("[data-remove=outline]").disabled = !chosen;
  tools.querySelector("[data-remove=corner]").disabled = !chosen || chosen.outline.length <= MIN_CORNERS;
}

function change(corner) {
  choose(corner);
  for (const kind in outlines) form.elements[kind].value = JSON.stringify(outlines[kind]);
  draw();
  (handles.querySelector(".chosen") ?? tools.querySelector("button")).focus({ preventScroll: true });
}

function startDrag(event, corner) {
  event.preventDefault();
  editor.setPointerCapture(event.pointerId);
  dragging = true;
  change(corner);
}

function remove(what) {
  const { kind, outline, index } = chosen;
  if (what === "outline") {
    outlines[kind].splice(outlines[kind].indexOf(outline), 1);
    change(null);
  } else if (outline.length > MIN_CORNERS) {
    outline.splice(index, 1);
    change({ kind, outline, index: index % outline.length });
  }
}

function readFields() {
  try {
    for (const kind in outlines) outlines[kind] = JSON.parse(form.elements[kind].value || "[]");
    choose(null);
    draw();
  } catch {
    // Half typed. The server says what is wrong if it is saved like this.
  }
}

editor.addEventListener("pointermove", ({ clientX, clientY }) => {
  if (!dragging) return;
  const { x, y, width, height } = editor.getBoundingClientRect();
  chosen.outline[chosen.index] = [clamp((clientX - x) / width), clamp((clientY - y) / height)];
  change(chosen);
});
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (dragging = false));

handles.addEventListener("keydown", (event) => {
  if (!event.target.matches(".corner")) return;
  const step = ARROWS[event.key];
  if (event.key === "Delete") remove("corner");
  if (!step) return;
  event.preventDefault();
  const point = chosen.outline[chosen.index];
  chosen.outline[chosen.index] = point.map((share, axis) => clamp(share + step[axis] * STEP));
  change(chosen);
});

tools.addEventListener("click", ({ target }) => {
  const kind = target.dataset.add;
  if (kind) {
    const outline = structuredClone(NEW_OUTLINES[kind]);
    outlines[kind].push(outline);
    change({ kind, outline, index: 0 });
  } else if (target.dataset.remove) {
    remove(target.dataset.remove);
  }
});

for (const kind in outlines) form.elements[kind].addEventListener("change", readFields);
tools.hidden = false;
readFields();
