"use strict";
const table = document.getElementById("tests");
const rows = [...table.tBodies[0].rows];
const bars = [...document.querySelectorAll(".lane a")];
for (const control of document.querySelectorAll(".control")) control.hidden = false;

const timeline = document.getElementById("timeline");
const axes = [...document.querySelectorAll(".axis")];
const wholeAxis = axes[0]?.innerHTML;

// markAxes keeps a few round times in view at any zoom.
function markAxes(zoom) {
  const seconds = Number(timeline.dataset.seconds);
  const steps = [0.01, 0.05, 0.1, 0.5, 1, 5, 10, 30, 60, 300, 600, 1800];
  const step = steps.find((step) => seconds / zoom / step <= 12) ?? 3600;
  let marks = "";
  for (let i = 0; i * step < seconds * (1 - 0.03 / zoom); i++) {
    const time = Math.round(i * step * 100) / 100;
    const label = time < 60 ? `${time}s` : `${Math.floor(time / 60)}m${Number((time % 60).toFixed(2))}s`;
    marks += `<span style="left:${(100 * time) / seconds}%">${label}</span>`;
  }
  for (const axis of axes) axis.innerHTML = zoom > 1 ? marks : wholeAxis;
}

document.getElementById("zoom").addEventListener("input", (event) => {
  const viewport = document.getElementById("viewport");
  const middle = (viewport.scrollLeft + viewport.clientWidth / 2) / viewport.scrollWidth;
  const zoom = 2 ** event.target.value;
  timeline.style.width = 100 * zoom + "%";
  markAxes(zoom);
  viewport.scrollLeft = middle * viewport.scrollWidth - viewport.clientWidth / 2;
});

document.getElementById("filter").addEventListener("input", (event) => {
  const wanted = event.target.value.toLowerCase();
  const hidden = new Set();
  for (const row of rows) {
    row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
    if (row.hidden) hidden.add("#" + row.id);
  }
  for (const bar of bars) bar.classList.toggle("dimmed", hidden.has(bar.getAttribute("href")));
});

function sortBy(header) {
  const numeric = header.classList.contains("number");
  const current = header.getAttribute("aria-sort");
  const descending = current ? current === "ascending" : numeric;
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const collator = new Intl.Collator(undefined, { numeric: true });
  const compare = numeric ? (a, b) => Number(a || -1) - Number(b || -1) : collator.compare;
  const keyed = rows.map((row) => [row.cells[header.cellIndex].textContent, row]);
  keyed.sort((a, b) => (descending ? -1 : 1) * compare(a[0], b[0]));
  const body = document.createElement("tbody");
  table.tBodies[0].remove();
  for (const [, row] of keyed) body.append(row);
  table.append(body);
}

for (const header of table.tHead.rows[0].cells) {
  header.tabIndex = 0;
  header.addEventListener("click", () => sortBy(header));
  header.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(header));
}
